"""What users would be shown: the top of each ranking."""

from collections.abc import Callable

import numpy as np

from recbench.core.arrays import Floats, Ints

NO_ITEM = -1


def top_lists(scores: Floats, lots: Callable[[int], Floats], length: int) -> Ints:
    """`top_items` for each row of users × items. Only a row with a tie asks for its `lots`."""
    # One more than the list shows whether its last place is tied.
    kept = min(length + 1, scores.shape[1])
    # The best items of separate stretches give a floor for the list. The rest need no sorting.
    starts = np.arange(0, scores.shape[1], max(1, scores.shape[1] // (2 * kept)))
    floors = np.sort(np.maximum.reduceat(scores, starts, axis=1))[:, -kept]
    rows, items = np.divmod(np.flatnonzero(scores >= floors[:, None]), scores.shape[1])
    order = np.lexsort([-scores[rows, items], rows])
    best = items[order[rows.searchsorted(np.arange(len(scores)))[:, None] + np.arange(kept)]]
    ordered = np.take_along_axis(scores, best, 1)
    lists: Ints = best[:, :length]
    unsettled = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1) | np.isinf(ordered[:, -1])
    for row in np.flatnonzero(unsettled):
        lists[row] = top_items(scores[row], lots(int(row)), length)
    return lists


def top_items(scores: Floats, lots: Floats, length: int) -> Ints:
    """The best items, then `NO_ITEM`. Those scored −inf do not compete, and `lots` settle ties.

    >>> top_items(np.array([1, -np.inf, 2, 1]), np.array([0.9, 0.1, 0.5, 0.3]), 4).tolist()
    [2, 3, 0, -1]
    """
    lowest = np.partition(scores, -length)[-length] if length < len(scores) else -np.inf
    near = np.flatnonzero((scores >= lowest) & np.isfinite(scores))
    best = near[np.lexsort([lots[near], -scores[near]])[:length]]
    return np.pad(best, (0, length - len(best)), constant_values=NO_ITEM)
