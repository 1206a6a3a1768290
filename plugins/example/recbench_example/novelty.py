import numpy as np
import pandas as pd
from pydantic import Field

import recbench


@recbench.register("metric", "novelty")
class Novelty(recbench.UserMetric):
    """How surprising a user's top k is: the mean of -log2 of its items' popularity."""

    needs = "lists"

    class Options(recbench.Options):
        floor: float = Field(1e-4, gt=0, le=1)
        """The least popularity that an item is given, since one with no likes has no log."""

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        bits = -np.log2(self.catalogue.popularity.clip(lower=self.options.floor))
        return rows["item_id"].map(bits).groupby(rows["user"]).mean()
