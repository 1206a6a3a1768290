"""The metrics of the task topn that judge what users would be shown, whatever their targets."""

import numpy as np
import pandas as pd
from pydantic import Field

import recbench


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


@recbench.register("metric", "gini")
class Gini(recbench.Metric):
    """How unevenly the top k lists are spread over the catalogue, from 0 to nearly 1."""

    needs = "lists"
    higher_is_better = False

    def compute(self, rows: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
        rows, size = rows.dropna(subset="item_id"), self.catalogue.size
        items = pd.factorize(rows["item_id"])[0]
        counts = np.sort([np.bincount(items, draw[rows["user"]], size) for draw in weights])
        return np.asarray(counts @ np.arange(1 - size, size, 2) / (size * counts.sum(axis=1)))

    def leave_one_out(self, rows: pd.DataFrame) -> pd.Series:
        """A bootstrap draw repeats lists and so is more uneven. The jackknife has no such bias.

        If n items are listed at least c times, the differences between all pairs of items add up
        to the sum of n * (size - n) over c. Without a user, each item of theirs leaves one such n.
        """
        size, counts = self.catalogue.size, rows["item_id"].value_counts()
        at_least = np.bincount(counts, minlength=1)[::-1].cumsum()[::-1]
        differences = (at_least * (size - at_least))[1:].sum()
        leaving = rows.groupby(["user", rows["item_id"].map(counts)]).size()
        n = at_least[leaving.index.get_level_values(1).astype(int)]
        change = (leaving * (2 * n - size - leaving)).groupby("user").sum()
        listed = rows.groupby("user")["item_id"].count()
        without = differences + change.reindex(listed.index, fill_value=0)
        return without / (size * (listed.sum() - listed))


@recbench.register("metric", "tail-share")
class TailShare(recbench.UserMetric):
    """The share of a user's listed items that lie in the long tail. Empty lists are skipped."""

    needs = "lists"

    class Options(recbench.Options):
        tail: float = Field(0.8, gt=0, lt=1)
        """The share of the catalogue that is the tail: the items with the fewest training likes."""

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        popularity = self.catalogue.popularity
        below, up_to = popularity.rank(method="min") - 1, popularity.rank(method="max")
        # Items that tie at the tail's end share its last places.
        in_tail = ((self.options.tail * len(popularity) - below) / (up_to - below)).clip(0, 1)
        return rows["item_id"].map(in_tail).groupby(rows["user"]).mean()


@recbench.register("metric", "overlap")
class Overlap(recbench.UserMetric):
    """The share of a user's top k that the clean arm lists too, so 1 for that arm itself."""

    needs = "lists"
    compares_arms = True

    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        """Of two lists of unequal length, the longer counts. Two empty ones are skipped."""
        own, clean = (each[["user", "item_id"]] for each in (rows, self.clean_rows()))
        shared = own.dropna().merge(clean.dropna()).groupby("user").size()
        longer = np.maximum(*(each.groupby("user")["item_id"].count() for each in (own, clean)))
        return shared.reindex(longer.index, fill_value=0) / longer
