"""What users would be shown: their top lists, how popular those are, and how much they cover."""

import numpy as np
import pandas as pd

from recbench.evaluation.metrics import Floats, Ints

NO_ITEM = -1


def top_items(scores: Floats, lots: Floats, length: int) -> Ints:
    """The best items, then `NO_ITEM`. Those scored −inf do not compete, and `lots` settle ties.

    >>> top_items(np.array([1, -np.inf, 2, 1]), np.array([0.9, 0.1, 0.5, 0.3]), 4).tolist()
    [2, 3, 0, -1]
    """
    lowest = np.partition(scores, -length)[-length] if length < len(scores) else -np.inf
    near = np.flatnonzero((scores >= lowest) & np.isfinite(scores))
    best = near[np.lexsort([lots[near], -scores[near]])[:length]]
    return np.pad(best, (0, length - len(best)), constant_values=NO_ITEM)


def coverage(users: pd.Series, items: pd.Series, catalogue: int) -> tuple[float, Floats]:
    """The share of the catalogue that is in some list, and what it is without each user."""
    alone = items.notna() & ~items.duplicated(keep=False)
    covered = items.nunique()
    return covered / catalogue, ((covered - alone.groupby(users).sum()) / catalogue).to_numpy()


def jackknife_error(without_each: Floats) -> float:
    return float(np.sqrt((len(without_each) - 1) * without_each.var()))
