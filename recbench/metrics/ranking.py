"""The ranks of targets. Metrics take the exact mean over all orders of ties, to favour nobody."""

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.core.sorting import best_first
from recbench.metrics.targets import CHOOSING_LENGTH, UNLISTED


def target_ranks(users: Ints, ranked: Floats) -> pd.DataFrame:
    """`user, rank, ties, above` from `rank_targets`, sorted, and indexed by the targets' order.

    >>> target_ranks(np.array([7, 7]), np.array([[0.2, 3, 1], [0.9, 2, 0]]))
       user  rank  ties  above
    1     7   3.0     0    2.0
    0     7   5.0     1    3.0
    """
    order = best_first(users, ranked[:, 0])
    users, (scores, above, tied) = users[order], ranked.T.take(order, axis=1)
    first, size = _runs(users, scores)
    above = np.where(above < UNLISTED, above, np.inf)
    rank = above + np.repeat(first, size) - np.repeat(*_runs(users)) + 1
    ties = np.where(above < UNLISTED, tied.astype(np.int64) + np.repeat(size, size) - 1, 0)
    return pd.DataFrame({"user": users, "rank": rank, "ties": ties, "above": above}, order)


def tie_groups(rows: pd.DataFrame, k: int) -> tuple[Ints, Ints, Ints, Ints]:
    """The targets near the top `k`, in groups that share a score.

    `rows` are those of a metric that needs ranks. Returns, for each group: its user, the number
    of places before it, its size in places, and how many of those hold targets. A user's best
    group comes first. Some groups lie just beyond `k`, and a user may have none.
    """
    # Most targets lie far down, and only count toward their user's total.
    near = np.flatnonzero(rows["above"].to_numpy() < k)
    users, rank, ties = (rows[name].to_numpy()[near] for name in ("user", "rank", "ties"))
    first, targets = _runs(users, rank)
    return users[first], rank[first].astype(np.int64) - 1, ties[first] + 1, targets


def user_ndcg(rows: pd.DataFrame, k: int) -> pd.Series:
    """Each user's NDCG@k, from the rows of a metric that needs ranks."""
    users, before, size, targets = tie_groups(rows, k)
    gains = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
    gain = targets / size * (gains[np.minimum(before + size, k)] - gains[np.minimum(before, k)])
    first, totals = _runs(everyone := rows["user"].to_numpy())
    found = pd.Series(gain).groupby(users).sum().reindex(everyone[first], fill_value=0)
    return pd.Series(np.minimum(found.to_numpy() / gains[np.minimum(totals, k)], 1), found.index)


def mean_ndcg(users: Ints, ranked: Floats) -> float:
    """The measure by which checkpoints and settings are chosen."""
    return float(user_ndcg(target_ranks(users, ranked), CHOOSING_LENGTH).mean())


def _runs(*columns: Ints | Floats) -> tuple[Ints, Ints]:
    """Where each run of equal rows starts, and its length."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.any([each[1:] != each[:-1] for each in columns], axis=0)
    first = np.flatnonzero(starts)
    return first, np.diff(first, append=len(starts))
