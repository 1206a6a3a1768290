"""What users would be shown, whether they like it or not."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import recbench


@recbench.register("metric", "coverage")
class Coverage(recbench.Metric):
    """The share of the catalogue that is in some user's top k."""

    needs = "lists"

    def compute(self, rows: pd.DataFrame, weights: NDArray[np.float64]) -> NDArray[np.float64]:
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
