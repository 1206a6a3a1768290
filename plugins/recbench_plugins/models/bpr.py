from pydantic import Field

import recbench
from recbench.classic import RecBoleModel


@recbench.register("model", "bpr")
class BPR(RecBoleModel):
    """Bayesian personalised ranking, through RecBole, fitted on the liked rows."""

    recbole_name = "BPR"

    class Options(RecBoleModel.Options):
        embedding_size: int = Field(64, gt=0)
        """The length of each user's and item's vector."""
