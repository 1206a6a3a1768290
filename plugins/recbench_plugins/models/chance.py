import numpy as np
import pandas as pd
from numpy.typing import NDArray

import recbench


@recbench.register("model", "random")
class Random(recbench.Model):
    """A number drawn for each user and item.

    RecBole's Random is not used, since it gives a whole batch of users the same ranking.
    """

    needs_ids = ()

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        return

    def refit(self, train: pd.DataFrame) -> None:
        return

    def score(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        _, items = self.context.positions(rows)
        scores = np.empty(len(rows))
        for user, own in rows.groupby("user_id").indices.items():
            scores[own] = self._draws(user)[items[own]]
        return scores

    def score_catalogue(self, users: pd.DataFrame) -> NDArray[np.float64]:
        return np.array([self._draws(user) for user in users["user_id"]])

    def _draws(self, user: str) -> NDArray[np.float64]:
        seed = recbench.derive_seed(self.context.seed, "random", user)
        return np.random.default_rng(seed).random(len(self.context.items))
