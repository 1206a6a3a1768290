"""The metrics of the task like."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import recbench
from recbench.metrics import PreparedMetric, WeightedAUC


@recbench.register("metric", "auc")
class AUC(PreparedMetric):
    """The chance that a like outscores a dislike, over all users' rows. A tie counts half."""

    needs = "scores"

    def statistic(self, rows: pd.DataFrame) -> WeightedAUC:
        return WeightedAUC(*(rows[name].to_numpy() for name in ("user", "label", "score")))

    def interval_users(self, rows: pd.DataFrame) -> int:
        """Those who hold the rarer class."""
        return int(min(rows.loc[rows["label"] == label, "user"].nunique() for label in (0, 1)))


@recbench.register("metric", "uauc")
class UserAUC(PreparedMetric, recbench.UserMetric):
    """The mean of users' own AUCs. Users with one class are skipped."""

    needs = "scores"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        users, labels = rows["user"].to_numpy(), rows["label"].to_numpy()
        likes, dislikes = np.bincount(users, labels), np.bincount(users, 1 - labels)
        # The Mann-Whitney statistic, from the sum of the likes' ranks.
        ranks = np.bincount(users, rows["score"].groupby(users).rank().to_numpy() * labels)
        own = (ranks - likes * (likes + 1) / 2) / (likes * dislikes)
        return pd.Series(own)[likes + dislikes > 0]

    def users(self, rows: pd.DataFrame) -> int:
        """Counted without ranking anything."""
        likes, totals = np.bincount(rows["user"], rows["label"]), np.bincount(rows["user"])
        return int(np.count_nonzero(likes * (totals - likes)))

    def statistic(self, rows: pd.DataFrame) -> Callable[[np.ndarray], np.ndarray]:
        from scipy.sparse import csr_array

        own = self.per_user(rows).dropna()
        terms = np.zeros((2, own.index.to_numpy().max(initial=0) + 1))
        terms[0, own.index], terms[1, own.index] = own.to_numpy(), 1
        # Both ways add in the order of stored results. A dense product would round otherwise.
        in_order = csr_array(terms)

        def mean(weights: np.ndarray) -> np.ndarray:
            if len(weights) == 1:
                counts = weights[0, own.index]
                return np.array([(counts * own.to_numpy()).sum() / counts.sum()])
            sums, totals = in_order @ weights[:, : terms.shape[1]].T.astype(np.float64)
            return np.asarray(sums / totals)

        return mean


@recbench.register("metric", "logloss")
class LogLoss(recbench.Metric):
    """The mean negative log of the probability that a model gave to the true label."""

    needs = "probabilities"
    higher_is_better = False

    def losses(self, rows: pd.DataFrame) -> np.ndarray:
        # The log of one plus the odds of the wrong answer, which cannot overflow.
        wrong = np.where(rows["label"] == 1, -rows["score"], rows["score"])
        return np.asarray(np.logaddexp(0, wrong))

    def compute(self, rows: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
        sums = np.bincount(rows["user"], self.losses(rows), weights.shape[1])
        counts = np.bincount(rows["user"], minlength=weights.shape[1])
        return np.asarray((weights @ sums) / (weights @ counts))


@recbench.register("metric", "brier")
class Brier(LogLoss):
    """The mean squared difference between a like's probability and the label."""

    def losses(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(np.expm1(-super().losses(rows)) ** 2)
