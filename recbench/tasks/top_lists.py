"""What users would be shown: the top of each ranking."""

from collections.abc import Callable

import numpy as np

from recbench.core.arrays import Floats, Ints
from recbench.core.sorting import best_first

NO_ITEM = -1
# NumPy is slow on shorter rows.
_FEWEST_GROUPS = 256


def top_lists(scores: Floats, lots: Callable[[int], Floats], length: int) -> Ints:
    """The best items in each row of users × items, then `NO_ITEM`.

    Those scored −inf do not compete. The lower lot wins a tie, and only a row with one asks.

    >>> top_lists(np.array([[1, -np.inf, 2, 1]]), lambda row: np.array([0.9, 0.1, 0.5, 0.3]), 4)
    array([[ 2,  3,  0, -1]])
    """
    width = scores.shape[1]
    # The best items of separate groups give a floor for the list. The rest need no sorting.
    groups = min(width, max(4 * length, _FEWEST_GROUPS))
    best = scores[:, : width - width % groups].reshape(len(scores), -1, groups).max(axis=1)
    floors = np.sort(best)[:, -length].clip(np.finfo(scores.dtype).min)
    cells = np.flatnonzero(scores >= floors[:, None])
    (rows, items), near = np.divmod(cells, width), scores.take(cells)
    order = best_first(rows, near)
    items, near = items[order], near[order]

    starts = rows.searchsorted(np.arange(len(scores) + 1))
    places = np.arange(len(rows)) - starts[rows]
    is_tied = (near[1:] == near[:-1]) & (places[1:] > 0) & (places[1:] <= length)
    for row in np.unique(rows[1:][is_tied]).tolist():
        own = slice(starts[row], starts[row + 1])
        items[own] = items[own][np.lexsort([lots(row)[items[own]], -near[own]])]
    lists, listed = np.full((len(scores), length), NO_ITEM), places < length
    lists[rows[listed], places[listed]] = items[listed]
    return lists
