"""Ranking each user's targets against the negatives: the candidates that are none of them.

A target's score, and how many negatives score above it and the same, are all that is stored.
Any subset of targets can be ranked from those.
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
