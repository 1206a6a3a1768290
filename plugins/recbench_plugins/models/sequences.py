"""Models that read a row's history, whose length is the setting `history.length`."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

import recbench
from recbench import Range
from recbench.classic import RecBoleModel
from recbench.training import Training

Widths = Annotated[list[Annotated[int, Field(gt=0)]], Field(min_length=1)]

_DROPOUT = {"dropout": Range(0.0, 0.6, log=False)}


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

        @model_validator(mode="after")
        def _heads_divide_the_width(self) -> Self:
            if self.hidden_size % self.n_heads:
                raise ValueError("hidden_size must be a multiple of n_heads")
            return self

    def parameters(self) -> dict[str, Any]:
        rates = dict.fromkeys(["hidden_dropout_prob", "attn_dropout_prob"], self.options.dropout)
        return super().parameters() | rates | {"inner_size": self.options.hidden_size}


@recbench.register("model", "din")
class DIN(RecBoleModel):
    """The deep interest network: the user, the item, and the history weighted by the item."""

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

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return _recbole_networks.DIN
