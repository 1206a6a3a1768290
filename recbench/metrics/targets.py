"""Ranking each user's targets against the negatives: the candidates that are none of them.

A target's score, and how many negatives score above it and the same, are all that is stored.
Any subset of targets can be ranked from those.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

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
_PAIR = "user_id", "item_id"


def is_target(rows: pd.DataFrame, masked: pd.DataFrame) -> pd.Series:
    """The likes among `rows`. A masked item cannot be found, and one that recurs only once."""
    users, items = (pd.factorize(pd.concat([rows[ids], masked[ids]]))[0] for ids in _PAIR)
    pairs = pd.Series(users * (items.max(initial=0) + 1) + items)
    own = pairs[: len(rows)].set_axis(rows.index).where(rows["label"] == 1, -1)
    return (own >= 0) & ~own.duplicated() & ~own.isin(pairs[len(rows) :])


class _ByUser:
    """Finds the pairs of a batch of users, without a pass over all pairs."""

    def __init__(self, pairs: Pairs, width: int) -> None:
        self.rows, self._width = np.argsort(pairs[0], kind="stable"), width
        self._users, self._items = (each.take(self.rows) for each in pairs)

    def of(self, batch: Ints) -> tuple[Ints, Ints]:
        """Their places in `rows`, and their cells in a flat table of `batch` × items."""
        starts = self._users.searchsorted(batch)
        counts = self._users.searchsorted(batch, "right") - starts
        places = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        return places, (np.arange(len(batch)) * self._width).repeat(counts) + self._items[places]


def rank_targets(
    score_catalogue: Callable[[Ints], Floats],
    targets: Pairs,
    masked: Pairs,
    items: int,
    threads: int = 1,
    on_scores: Callable[[Ints, Floats], None] = lambda users, scores: None,
) -> Floats:
    """Targets × `RANK_COLUMNS`. `score_catalogue` gives users × items; `masked` never compete.

    `on_scores` gets some users and their scores, with −inf where masked, in any of the threads.
    """
    users = np.flatnonzero(np.bincount(targets[0]))
    found = np.empty((len(targets[0]), len(RANK_COLUMNS)))
    own_targets, own_masked = _ByUser(targets, items), _ByUser(masked, items)

    def rank(batch: Ints, given: Floats) -> None:
        scores = given.astype(np.result_type(given, np.float32), "C")
        flat, (places, cells) = scores.ravel(), own_targets.of(batch)
        own = flat[cells]
        # Below every target, these count as neither above nor tied.
        flat[own_masked.of(batch)[1]] = -np.inf
        on_scores(batch, scores)
        flat[cells] = -np.inf
        scores.sort(axis=1)
        counts = _above_and_tied(scores, cells // items, own)
        found[own_targets.rows[places]] = np.column_stack([own, *counts])

    step = max(1, _CELLS // items)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(users), step):
            batch = users[start : start + step]
            both = batch, score_catalogue(batch)
            list(pool.map(rank, *(np.array_split(each, min(threads, len(batch))) for each in both)))
    return found


def _above_and_tied(negatives: Floats, rows: Ints, own: Floats) -> tuple[Ints, Ints]:
    """For each of `own`, in its row of `negatives`, each of which is sorted."""
    flat, width = negatives.ravel(), negatives.shape[1]

    def count(is_before: np.ufunc, starts: Ints, values: Floats) -> Ints:
        """A binary search in all rows at once."""
        places, left = starts.copy(), width
        while half := left // 2:
            places += is_before(flat[half:].take(places), values) * half
            left -= half
        return np.asarray(places - starts + is_before(flat.take(places), values))

    starts = rows * width
    below = count(np.less, starts, own)
    not_above = below.copy()
    if len(tied := np.flatnonzero(flat.take(starts + np.minimum(below, width - 1)) == own)):
        not_above[tied] = count(np.less_equal, starts[tied], own[tied])
    return width - not_above, not_above - below
