"""Judging a model that gives lists and no scores. What it did not list is a miss at any length."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.core.errors import RunError
from recbench.metrics.targets import UNLISTED

Listed = list[str | None]
"""Item ids, best first. None holds the place of an entry that names no item."""

FATES = ("ranked", "invented", "repeated", "seen", "outside")


def checked_lists(lists: Any, users: Sequence[str], items: Collection[str]) -> list[Listed]:
    """A list for each user, which holds nothing but ids out of `items`, and None."""
    if isinstance(lists, pd.Series):
        if list(lists.index) not in (list(users), list(range(len(users)))):
            raise RunError("Its lists are a Series in another order than the users.")
    elif not _is_ordered(lists):
        raise RunError(f"It must give a list for each user, not a {type(lists).__name__}.")
    if len(lists) != len(users):
        raise RunError(f"It gave {len(lists):,} lists for {len(users):,} users.")
    for user, own in zip(users, lists, strict=True):
        if not (_is_ordered(own) or isinstance(own, pd.Series)):
            raise RunError(f"It gave user {user} a {type(own).__name__}, not a list of item ids.")
        for item in own:
            if item is not None and not (isinstance(item, str) and item in items):
                raise RunError(
                    f"It listed {item!r} for user {user}, which is no item's id. Ids are text, "
                    "and None stands for an entry that names no item."
                )
    return [[item if item is None else str(item) for item in own] for own in lists]


def competing(
    listed: Listed, seen: Collection[str], catalogue: Collection[str]
) -> tuple[Listed, Counter[str]]:
    """The entries that hold a place, and how many met each of the `FATES`.

    A model with scores is never charged for a seen item, a repeat, or an item outside the
    catalogue, so those give way. It must fill each place with a real item, so None does not.

    >>> competing(["a", None, "b", "b", "z", "c"], seen={"a"}, catalogue={"a", "b", "c"})[0]
    [None, 'b', 'c']
    """
    kept: Listed = []
    fates, earlier = Counter[str](), set[str]()
    for item in listed:
        if item is None:
            fate = "invented"
        elif item in earlier:
            fate = "repeated"
        else:
            earlier.add(item)
            fate = "seen" if item in seen else "ranked" if item in catalogue else "outside"
        fates[fate] += 1
        if fate in ("ranked", "invented"):
            kept.append(item)
    return kept, fates


def listed_ranks(kept: Listed, targets: Sequence[str]) -> Floats:
    """Targets × `RANK_COLUMNS`. The score is one over the place, or zero; nothing ties.

    >>> listed_ranks([None, "b", "c"], ["c", "b", "d"])[:, 1].tolist()
    [1.0, 1.0, 1000000000.0]
    """
    found = dict.fromkeys(targets, (0.0, UNLISTED, 0))
    negatives = 0
    for place, item in enumerate(kept, 1):
        if item is not None and item in found:
            found[item] = 1 / place, negatives, 0
        else:
            negatives += 1
    return np.array([found[target] for target in targets], np.float64)


def _is_ordered(values: Any) -> bool:
    is_array = isinstance(values, np.ndarray | pd.Index) and values.ndim > 0
    return is_array or isinstance(values, list | tuple)
