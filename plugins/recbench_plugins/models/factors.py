"""Models that give each user and item a vector."""

from typing import Any, ClassVar

from pydantic import Field

import recbench
from recbench import Range
from recbench.classic import RecBoleModel
from recbench.training import Training

_SIZES = {"embedding_size": [16, 32, 64, 128, 256]}


@recbench.register("model", "bpr")
class BPR(RecBoleModel):
    """Bayesian personalised ranking, fitted on the likes."""

    recbole_name = "BPR"
    search_space: ClassVar = {**RecBoleModel.search_space, **_SIZES}

    class Options(RecBoleModel.Options):
        embedding_size: int = Field(64, gt=0)
        """The length of each user's and item's vector."""


@recbench.register("model", "mf")
class MF(BPR):
    """Matrix factorisation: a dot product with no biases, trained by binary cross-entropy."""

    learns_dislikes = shares_training = True

    class Options(BPR.Options):
        training: Training = Training(
            epochs=200, batch_size=1024, learning_rate=3e-3, weight_decay=0.0
        )
        penalty: float = Field(3.3, ge=0)
        """Divided by the training rows and added to weight_decay."""

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return _recbole_networks.MF


@recbench.register("model", "lightgcn")
class LightGCN(BPR):
    """Vectors averaged over the graph of likes."""

    learns_dislikes = True
    search_space: ClassVar = {**BPR.search_space, "n_layers": Range(1, 4, log=False)}

    class Options(BPR.Options):
        training: Training = Training(
            epochs=200, batch_size=1024, learning_rate=1e-2, weight_decay=0.0
        )
        n_layers: int = Field(2, gt=0)
        """How many steps a vector spreads over the graph."""

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return _recbole_networks.LightGCN
