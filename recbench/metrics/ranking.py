"""Ranking each user's targets against the negatives: the candidates that are none of them.

A target's score, and how many negatives score above it and the same, are all that is stored.
Any subset of targets can be ranked from those. Metrics take the exact mean over all orders of ties,
to favour nobody.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints

RANK_COLUMNS = ("score", "above", "tied")
UNLISTED = 1_000_000_000
"""How many negatives stand above a target that was not listed: more than any list is long."""
CHOOSING_LENGTH = 10
"""The cutoff at which checkpoints and settings are chosen."""
KEPT_LENGTH = 20
"""Of a model that scores, lists are kept at least this long, for a report to measure later."""

Pairs = tuple[Ints, Ints]
"""The positions of users, and of items."""

# Bounds memory: users × items held at one time.
_CELLS = 2_000_000


def is_target(rows: pd.DataFrame, masked: pd.DataFrame) -> pd.Series:
    """The likes among `rows`. A masked item cannot be found, and one that recurs only once."""
    pair = ["user_id", "item_id"]
    liked = rows.loc[rows["label"] == 1, pair]
    is_new = ~pd.concat([masked[pair], liked]).duplicated().iloc[len(masked) :]
    return is_new.reindex(rows.index, fill_value=False)


class ByUser:
    """Finds the pairs of a batch of users, without a pass over all pairs."""

    def __init__(self, pairs: Pairs) -> None:
        self._rows = np.argsort(pairs[0], kind="stable")
        self._users, self._items = pairs[0][self._rows], pairs[1]

    def of(self, batch: Ints) -> tuple[Ints, Pairs]:
        """Their rows among the pairs, and their cells in a table of `batch` × items."""
        starts = self._users.searchsorted(batch)
        counts = self._users.searchsorted(batch, "right") - starts
        places = np.repeat(np.arange(len(batch)), counts)
        rows = self._rows[np.arange(len(places)) + (starts - counts.cumsum() + counts)[places]]
        return rows, (places, self._items[rows])


def rank_targets(
    score_catalogue: Callable[[Ints], Floats], targets: Pairs, masked: Pairs, items: int
) -> Floats:
    """Targets × `RANK_COLUMNS`. `score_catalogue` gives users × items; `masked` never compete."""
    users, found = np.unique(targets[0]), np.empty((len(targets[0]), len(RANK_COLUMNS)))
    own_targets, own_masked = ByUser(targets), ByUser(masked)
    step = max(1, _CELLS // items)
    for start in range(0, len(users), step):
        batch = users[start : start + step]
        given, (rows, cells) = score_catalogue(batch), own_targets.of(batch)
        scores = given.astype(np.result_type(given, np.float32))
        own = scores[cells]
        # Below every target, these count as neither above nor tied.
        scores[cells] = scores[own_masked.of(batch)[1]] = -np.inf
        scores.sort(axis=1)
        found[rows] = np.column_stack([own, *_above_and_tied(scores, cells[0], own)])
    return found


def _above_and_tied(negatives: Floats, places: Ints, own: Floats) -> tuple[Ints, Ints]:
    """For each of `own`, in the sorted row of `negatives` that its place names."""
    ends = places.searchsorted(np.arange(len(negatives) + 1)).tolist()
    parts = [slice(*pair) for pair in pairwise(ends)]
    below = np.concatenate(
        [row.searchsorted(own[at]) for row, at in zip(negatives, parts, strict=True)]
    )
    not_above = below.copy()
    is_tied = negatives[places, below.clip(max=negatives.shape[1] - 1)] == own
    for place in np.unique(places[is_tied]):
        not_above[parts[place]] = negatives[place].searchsorted(own[parts[place]], "right")
    return negatives.shape[1] - not_above, not_above - below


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
