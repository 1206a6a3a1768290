"""The metrics of the task topn: where a user's targets rank, and what users would be shown.

A metric of ranks is its exact mean over all orders of tied items.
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


@recbench.register("metric", "coverage")
class Coverage(recbench.Metric):
    """The share of the catalogue that is in some user's top k."""

    needs = "lists"

    def compute(self, rows: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
        covered = [rows.loc[draw[rows["user"]] > 0, "item_id"].nunique() for draw in weights]
        return np.asarray(np.divide(covered, self.catalogue.size))

    def leave_one_out(self, rows: pd.DataFrame) -> pd.Series:
        """A bootstrap draw repeats users and so covers less. The jackknife has no such bias."""
        items = rows["item_id"]
        alone = items.notna() & ~items.duplicated(keep=False)
        return (items.nunique() - alone.groupby(rows["user"]).sum()) / self.catalogue.size


@recbench.register("metric", "popularity")
class Popularity(recbench.UserMetric):
    """The mean share of users who like a listed item in training. Empty lists are skipped."""

    needs = "lists"

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        return rows["item_id"].map(self.catalogue.popularity).groupby(rows["user"]).mean()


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
