import pandas as pd
from pydantic import Field

import recbench


@recbench.register("model", "trending")
class Trending(recbench.Model):
    """An item's likes, each counting for less as it ages."""

    needs_ids = ("item_id",)

    class Options(recbench.Options):
        half_life: float = Field(30.0, gt=0)
        """The days after which a like counts half."""

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        days = (train["timestamp"].max() - train["timestamp"]) / 86_400
        weights = train["label"] * 0.5 ** (days / self.options.half_life)
        self.trends = weights.groupby(train["item_id"]).sum()

    def score(self, rows: pd.DataFrame) -> pd.Series:
        return rows["item_id"].map(self.trends).fillna(0.0)
