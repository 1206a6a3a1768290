from typing import ClassVar

import pandas as pd
from pydantic import Field

import recbench


@recbench.register("model", "item-rate")
class ItemRate(recbench.Model):
    """The trivial baseline: the share of an item's training ratings that are likes."""

    tasks = ("like",)
    needs_ids = ("item_id",)
    search_space: ClassVar = {"pseudo_counts": recbench.Range(0.1, 100.0)}

    class Options(recbench.Options):
        pseudo_counts: float = Field(2.0, ge=0)
        """Imagined ratings at the overall like-rate, added to every item."""

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        labels, prior = train.groupby("item_id")["label"], self.options.pseudo_counts
        self.overall = train["label"].mean()
        self.rates = (labels.sum() + prior * self.overall) / (labels.size() + prior)

    def refit(self, train: pd.DataFrame) -> None:
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> pd.Series:
        return rows["item_id"].map(self.rates).fillna(self.overall)
