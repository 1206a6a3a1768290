"""The metrics of the task topn that judge where a user's targets rank.

Each is its exact mean over all orders of tied items.
"""

import numpy as np
import pandas as pd

import recbench
from recbench.metrics import tie_groups, user_ndcg


@recbench.register("metric", "hr")
class HitRate(recbench.UserMetric):
    """The share of users with a target in their top k."""

    needs = "ranks"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        return _first_hit(rows, self.k)["chance"]


@recbench.register("metric", "ndcg")
class NDCG(recbench.UserMetric):
    """The discounted gain of the targets in the top k, as a share of the best possible."""

    needs = "ranks"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        return user_ndcg(rows, self.k)


@recbench.register("metric", "recall")
class Recall(recbench.UserMetric):
    """The share of a user's targets that are in the top k."""

    needs = "ranks"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        users, before, size, targets = tie_groups(rows, self.k)
        places = np.minimum(before + size, self.k) - np.minimum(before, self.k)
        hits = pd.Series(targets / size * places).groupby(users).sum()
        totals = np.bincount(rows["user"])
        everyone = np.flatnonzero(totals)
        return hits.reindex(everyone, fill_value=0) / totals[everyone]


@recbench.register("metric", "mrr")
class ReciprocalRank(recbench.UserMetric):
    """One over the rank of a user's first target, or zero beyond the top k."""

    needs = "ranks"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        return _first_hit(rows, self.k)["reciprocal"]


@recbench.register("metric", "precision")
class Precision(recbench.UserMetric):
    """The share of a user's top k places that hold a target."""

    needs = "ranks"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        return rows.groupby("user")["hit"].sum() / self.k


@recbench.register("metric", "map")
class AveragePrecision(recbench.UserMetric):
    """The precision at each target in the top k, summed, as a share of the best possible."""

    needs = "ranks"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        users, before, size, targets = tie_groups(rows, self.k)
        earlier = pd.Series(targets).groupby(users).cumsum().to_numpy() - targets
        # Given a target in one place of a tie, the chance of one in any other place of it.
        others = (targets - 1) / np.maximum(size - 1, 1)
        start, end = np.minimum(before, self.k), np.minimum(before + size, self.k)
        harmonic = np.append(0, np.cumsum(1 / np.arange(1, self.k + 1)))
        # A target in place p has the precision (earlier + 1 + (p - before - 1) * others) / p.
        sums = (earlier + 1 - (before + 1) * others) * (harmonic[end] - harmonic[start])
        sums += others * (end - start)
        found = pd.Series(targets / size * sums).groupby(users).sum()
        best = rows.groupby("user").size().clip(upper=self.k)
        return (found.reindex(best.index, fill_value=0) / best).clip(upper=1)


def _first_hit(rows: pd.DataFrame, k: int) -> pd.DataFrame:
    """Each user's chance of a hit in the top `k`, and the first hit's mean reciprocal rank."""
    groups = np.array(tie_groups(rows, k))
    users, before, size, targets = groups[:, np.unique(groups[0], return_index=True)[1]]
    missed, reciprocal = np.ones(len(users)), np.zeros(len(users))
    for offset in range(min(k, size.max(initial=0))):
        place = before + offset + 1
        chance = np.where(place <= k, targets / np.maximum(size - offset, targets), 0)
        reciprocal += missed * chance / place
        missed *= 1 - chance
    found = pd.DataFrame({"chance": 1 - missed, "reciprocal": reciprocal}, users)
    return found.reindex(rows["user"].unique(), fill_value=0)
