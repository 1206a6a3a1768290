import numpy as np
import pandas as pd
from numpy.typing import NDArray

import recbench


@recbench.register("model", "mostpop")
class MostPop(recbench.Model):
    """The trivial ranker: how many of an item's training rows are likes.

    RecBole's Pop is not used, since it counts an item once a batch, sampled negatives included.
    """

    needs_ids = ("item_id",)

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        _, items = self.context.positions(train)
        self.counts = np.bincount(items, train["label"], len(self.context.items))

    def refit(self, train: pd.DataFrame) -> None:
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> NDArray[np.generic]:
        return self.counts.take(self.context.positions(rows)[1])

    def score_catalogue(self, users: pd.DataFrame) -> NDArray[np.generic]:
        return np.tile(self.counts, (len(users), 1))
