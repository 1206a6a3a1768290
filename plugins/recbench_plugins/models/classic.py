"""The classic models, on RecBole: factors, neighbours and sequences.

SASRec and DIN read a row's history, whose length is the setting `history.length`.
"""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

import recbench
from recbench import Range
from recbench.classic import RecBoleModel
from recbench.training import Training

Widths = Annotated[list[Annotated[int, Field(gt=0)]], Field(min_length=1)]

_DROPOUT = {"dropout": Range(0.0, 0.6, log=False)}


class _OwnNetwork(RecBoleModel):
    """Its `recbole_name` is that of a class in `_recbole_networks`."""

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return getattr(_recbole_networks, self.recbole_name)


@recbench.register("model", "bpr")
class BPR(RecBoleModel):
    """Bayesian personalised ranking, fitted on the likes."""

    recbole_name = "BPR"
    search_space: ClassVar = {**RecBoleModel.search_space, "embedding_size": [16, 32, 64, 128, 256]}

    class Options(RecBoleModel.Options):
        embedding_size: int = Field(64, gt=0)
        """The length of each user's and item's vector."""


@recbench.register("model", "mf")
class MF(_OwnNetwork, BPR):
    """Matrix factorisation: a dot product with no biases, trained by binary cross-entropy."""

    recbole_name = "MF"
    learns_dislikes = shares_training = True

    class Options(BPR.Options):
        training: Training = Training(
            epochs=200, batch_size=1024, learning_rate=3e-3, weight_decay=0.0
        )
        penalty: float = Field(3.3, ge=0)
        """Divided by the training rows and added to weight_decay."""


@recbench.register("model", "lightgcn")
class LightGCN(_OwnNetwork, BPR):
    """Vectors averaged over the graph of likes."""

    recbole_name = "LightGCN"
    learns_dislikes = True
    search_space: ClassVar = {**BPR.search_space, "n_layers": Range(1, 4, log=False)}

    class Options(BPR.Options):
        training: Training = Training(
            epochs=200, batch_size=1024, learning_rate=1e-2, weight_decay=0.0
        )
        n_layers: int = Field(2, gt=0)
        """How many steps a vector spreads over the graph."""


@recbench.register("model", "itemknn")
class ItemKNN(_OwnNetwork):
    """An item's cosine similarity to those of its nearest items that the user likes."""

    recbole_name = "ItemKNN"
    search_space: ClassVar = {"k": Range(5, 1000), "shrink": [0.0, 10.0, 100.0]}

    class Options(recbench.Options):
        k: int = Field(100, gt=0)
        """How many neighbours count."""
        shrink: float = Field(0.0, ge=0)
        """Added to the cosine's denominator, which discounts neighbours with few likes."""


@recbench.register("model", "userknn")
class UserKNN(ItemKNN):
    """A user's cosine similarity to those of their nearest users who like the item."""

    recbole_name = "UserKNN"


@recbench.register("model", "ease")
class EASE(RecBoleModel):
    """A ridge regression of each item on all others. It holds a matrix of items × items."""

    recbole_name = "EASE"
    search_space: ClassVar = {"reg_weight": Range(1.0, 1e4)}

    class Options(recbench.Options):
        reg_weight: float = Field(250.0, gt=0)
        """The ridge penalty."""

    @classmethod
    def memory(cls, users: int, items: int) -> int:
        """Measured. Most of it is the fp64 copies with which NumPy inverts the matrix."""
        return 31 * items**2


@recbench.register("model", "sasrec")
class SASRec(RecBoleModel):
    """Self-attention over the history, then a dot product with the item."""

    recbole_name = "SASRec"
    learns_dislikes = True
    needs_ids = ("item_id",)
    search_space: ClassVar = {**RecBoleModel.search_space, **_DROPOUT}

    class Options(RecBoleModel.Options):
        training: Training = Training(
            epochs=100, batch_size=1024, learning_rate=1e-2, weight_decay=1e-3
        )
        hidden_size: int = Field(64, gt=0)
        """The length of each item's vector, and the width of a block."""
        n_layers: int = Field(2, gt=0)
        """How many attention blocks."""
        n_heads: int = Field(1, gt=0)
        """Attention heads in a block."""
        dropout: float = Field(0.2, ge=0, lt=1)
        """Dropout on states and on attention."""
        trim_padding: bool = False
        """Quicker where most histories are short. It changes only the dropout's draws."""

        @model_validator(mode="after")
        def _heads_divide_the_width(self) -> Self:
            if self.hidden_size % self.n_heads:
                raise ValueError("hidden_size must be a multiple of n_heads")
            return self

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return _recbole_networks.SASRec if self.options.trim_padding else super().network_class()

    def parameters(self) -> dict[str, Any]:
        rates = dict.fromkeys(["hidden_dropout_prob", "attn_dropout_prob"], self.options.dropout)
        return super().parameters() | rates | {"inner_size": self.options.hidden_size}


@recbench.register("model", "din")
class DIN(_OwnNetwork):
    """The deep interest network: the user, the item, and the history weighted by the item."""

    recbole_name = "DIN"
    learns_dislikes = shares_training = True
    search_space: ClassVar = {**RecBoleModel.search_space, **_DROPOUT}

    class Options(RecBoleModel.Options):
        training: Training = Training(
            epochs=100, batch_size=1024, learning_rate=1e-3, weight_decay=1e-4
        )
        embedding_size: int = Field(64, gt=0)
        """The length of each user's and item's vector."""
        attention_hidden_size: Widths = Field([64, 16])
        """The widths of the layers that weigh the history."""
        mlp_hidden_size: Widths = Field([200, 80])
        """The widths of the head's layers."""
        dropout: float = Field(0.2, ge=0, lt=1)
        """Dropout in the head."""

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"dropout_prob": self.options.dropout}
