"""What a metric plugin implements, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.core.errors import InputError, RunError
from recbench.core.registry import Plugin

NEEDS = ("scores", "probabilities", "ranks", "lists")


@dataclass(frozen=True)
class Catalogue:
    """All items that a top-N model could recommend."""

    size: int
    """The number of items."""
    _popularity: pd.Series | None = None

    @property
    def popularity(self) -> pd.Series:
        """By item id: the share of all users who like the item in the clean training rows."""
        if self._popularity is None:
            raise InputError("This run did not store its items' popularity. Run it again.")
        return self._popularity.copy()


class Metric(Plugin, ABC):
    """One number for an arm's predictions. The core adds slices, intervals and MLflow.

    For a mean over users, subclass `UserMetric` instead.

    `rows` holds one slice of one arm's predictions, and is never empty. It always has `user_id`,
    `item_id`, and `user`, which is the user's column in `weights`. The rest depends on `needs`.

    **scores** (task like): a row for each scored row.

    - `label`: 1 for a like, otherwise 0.
    - `score`: the model's score, higher for a like.

    **probabilities** (task like, LLM recommenders): the same, with `score` as log-odds, and

    - `probability`: the model's probability of a like.

    **ranks** (task topn): a row for each target, a held-out item that the user likes, sorted by
    `user` and `rank`. The user's targets in other slices are taken out of the ranking.

    - `rank`: the target's place, from 1. It is infinite if a model that writes lists left it out.
    - `ties`: how many other items have its score. It takes each place from `rank` to
      `rank + ties` with equal chance, so `rank` alone would flatter a model with ties.
    - `hit`: its chance of being in the top `k`. That is 0 or 1 unless a tie straddles the cutoff.
    - `above`: how many items that are no targets score higher.

    **lists** (task topn): a row for each of the first `k` places of a user's list. Ties were
    settled by lot, alike in both arms. A slice holds the lists of the users with a target in it,
    and `unseen` those of the users with no seen target.

    - `rank`: the place, from 1.
    - `item_id` is None where the model named no real item. The places after a short list's end
      are None or absent, so divide by `k` or by a count of items, not by the number of rows.

    Attributes:
        k: The cutoff, for ranks and lists. `NAME@20` sets it; `NAME` is measured at each `task.k`.
        catalogue: The number of items and their popularity, for ranks and lists.
    """

    kind = "metric"
    needs: ClassVar[str]
    """What `rows` holds: "scores", "probabilities", "ranks" or "lists"."""
    higher_is_better: ClassVar[bool] = True
    """False for a loss, which a leak inflates by lowering it."""
    compares_arms: ClassVar[bool] = False
    """True if it sets `rows` against `clean_rows`. A run with no leak then leaves it out."""

    def __init__(
        self,
        options: Any,
        k: int = 0,
        catalogue: Catalogue | None = None,
        clean_rows: Callable[[], pd.DataFrame] = pd.DataFrame,
    ) -> None:
        super().__init__(options)
        self.k, self.catalogue, self._clean_rows = k, catalogue or Catalogue(0), clean_rows

    def clean_rows(self) -> pd.DataFrame:
        """The clean arm's `rows` in this slice, for a metric that compares the arms.

        The clean arm is compared with itself, so an overlap of lists would be 1 there, and Δ
        would be what the leak takes off it.
        """
        return self._clean_rows()

    @abstractmethod
    def compute(self, rows: pd.DataFrame, weights: Floats) -> Floats:
        """The metric for each row of `weights`, with NaN where it is undefined.

        `weights` is draws × users, and says how often a bootstrap draw counts each user. Its
        first row is all ones, and gives the reported value. `weights[:, rows["user"]]` has a
        weight for each draw and row. With many users the draws come in several calls, each of
        which starts with that row of ones.
        """

    def users(self, rows: pd.DataFrame) -> int:
        """How many users count toward the metric. By default, all in `rows`."""
        return int(rows["user"].nunique())

    def interval_users(self, rows: pd.DataFrame) -> int:
        """On how many users its interval rests. With under five, none is given."""
        return self.users(rows)

    def leave_one_out(self, rows: pd.DataFrame) -> pd.Series | None:
        """The metric without each user, indexed by `user`, to get a jackknife interval.

        Override it where repeating users biases the metric, as with a count of distinct items.
        `compute` is then asked for the reported value alone.
        """
        return None


class UserMetric(Metric):
    """A metric that is the mean of a value for each user.

    ```python
    @recbench.register("metric", "hits")
    class Hits(recbench.UserMetric):
        needs = "ranks"

        def per_user(self, rows):
            return rows.groupby("user")["hit"].sum()
    ```
    """

    _latest: tuple[pd.DataFrame, pd.Series] | None = None

    @abstractmethod
    def per_user(self, rows: pd.DataFrame) -> pd.Series:
        """A value for every user in `rows`, indexed by `user`. NaN leaves a user out.

        `Metric` describes the columns of `rows`.
        """

    def compute(self, rows: pd.DataFrame, weights: Floats) -> Floats:
        own = self._counted(rows)
        values, counts = np.zeros((2, weights.shape[1]))
        values[own.index], counts[own.index] = own.to_numpy(), 1
        return np.asarray((weights @ values) / (weights @ counts))

    def users(self, rows: pd.DataFrame) -> int:
        return len(self._counted(rows))

    def _counted(self, rows: pd.DataFrame) -> pd.Series:
        if self._latest is None or self._latest[0] is not rows:
            users = users_of(rows)
            own = checked_per_user(self.per_user(rows), users, "per_user")
            self._latest = rows, own.dropna()
        return self._latest[1]


class PreparedMetric(Metric):
    """A metric that reads its rows once, and then costs little for each draw."""

    @abstractmethod
    def statistic(self, rows: pd.DataFrame) -> Callable[[np.ndarray], Floats]:
        """`compute` for these rows, as a function of a few draws, which may come as bytes."""

    def compute(self, rows: pd.DataFrame, weights: Floats) -> Floats:
        return self.statistic(rows)(weights)


def users_of(rows: pd.DataFrame) -> Ints:
    users = rows["user"].to_numpy()
    is_present = np.zeros(users.max(initial=0) + 1, bool)
    is_present[users] = True
    return np.flatnonzero(is_present)


def checked_per_user(values: Any, users: Ints, method: str) -> pd.Series:
    """Users who are dropped by accident, such as those with no hit, would raise the mean."""
    if not (isinstance(values, pd.Series) and np.array_equal(users, np.sort(values.index))):
        raise RunError(
            f"Its method {method} must give a Series with one value for each `user` of its rows, "
            'as rows.groupby("user") does.'
        )
    if np.isinf(numbers := values.to_numpy(np.float64, na_value=np.nan)).any():
        raise RunError(f"Its method {method} gave an infinite value. NaN stands for undefined.")
    return pd.Series(numbers[values.index.argsort()], users)
