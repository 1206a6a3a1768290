"""The ranks of targets. Metrics take the exact mean over all orders of ties, to favour nobody."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.metrics.targets import CHOOSING_LENGTH, UNLISTED, rank_targets
from recbench.metrics.targets import is_target as is_target  # SHIM

__all__ = ["CHOOSING_LENGTH", "is_target"]  # SHIM
standings = rank_targets  # SHIM
STANDING = ("score", "above", "tied")  # SHIM
RANKING_METRICS = ("hr", "ndcg", "recall", "mrr")  # SHIM


def target_ranks(users: Ints, ranked: Floats) -> pd.DataFrame:
    """`user, rank, ties, above` from `rank_targets`, sorted, and indexed by the targets' order.

    >>> target_ranks(np.array([7, 7]), np.array([[0.2, 3, 1], [0.9, 2, 0]]))
       user  rank  ties  above
    1     7   3.0     0    2.0
    0     7   5.0     1    3.0
    """
    order = np.lexsort([-ranked[:, 0], users])
    users, (scores, above, tied) = users[order], ranked[order].T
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
    near = rows["above"].to_numpy() < k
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


# SHIM
def per_user(users: Ints, standing: Floats, cutoffs: Sequence[int]) -> pd.DataFrame:
    """A row for each user with a target, and a column for each metric, such as `ndcg@10`.

    >>> per_user(np.array([0]), np.array([[0.9, 2, 0]]), [3]).iloc[0].round(2).to_dict()
    {'hr@3': 1.0, 'ndcg@3': 0.5, 'recall@3': 1.0, 'mrr@3': 0.33}
    """
    table = pd.DataFrame(standing, columns=STANDING).assign(user=users, score=-standing[:, 0])
    total = table.groupby("user").size()
    # Most targets lie beyond every cutoff, and only count toward their user's total.
    table = table[table["above"] < max(cutoffs)]
    # Targets with one score share a block of places with the rivals that tie with them.
    blocks = table.groupby(["user", "score"]).agg(
        targets=("above", "size"), above=("above", "first"), tied=("tied", "first")
    )
    by_user = blocks["targets"].groupby("user")
    before = (blocks["above"] + by_user.cumsum() - blocks["targets"]).astype(np.int64)
    size = (blocks["tied"] + blocks["targets"]).astype(np.int64)
    density, own_total = blocks["targets"] / size, total[by_user.size().index]
    best = (by_user.cumcount() == 0).to_numpy()

    columns = {}
    for k in cutoffs:
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        first, last = np.minimum(before, k), np.minimum(before + size, k)
        gain = (density * (gains[last] - gains[first])).groupby("user").sum()
        top = (part[best].to_numpy() for part in (before, size, blocks["targets"]))
        columns[f"hr@{k}"], columns[f"mrr@{k}"] = _first_hit(k, *top)
        columns[f"ndcg@{k}"] = np.minimum(gain / gains[np.minimum(own_total, k)], 1)
        columns[f"recall@{k}"] = (density * (last - first)).groupby("user").sum() / own_total
    names = [f"{metric}@{k}" for metric in RANKING_METRICS for k in cutoffs]
    return pd.DataFrame(columns, index=own_total.index)[names].reindex(total.index, fill_value=0)


# SHIM
def _first_hit(k: int, *block: Ints) -> tuple[Floats, Floats]:
    """The chance of a hit in the first `k` places, and the first hit's mean reciprocal rank."""
    before, size, targets = block
    missed, reciprocal = np.ones(len(size)), np.zeros(len(size))
    for offset in range(min(k, size.max(initial=0))):
        place = before + offset + 1
        chance = np.where(place <= k, targets / np.maximum(size - offset, targets), 0)
        reciprocal += missed * chance / place
        missed *= 1 - chance
    return 1 - missed, reciprocal
