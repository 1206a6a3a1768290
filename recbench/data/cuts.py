"""The rules that give each event its part. They take events in order by user, then by time."""

from fractions import Fraction

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recbench.core.arrays import Ints, Mask
from recbench.core.digests import derive_seed
from recbench.core.sorting import stable_order
from recbench.data.options import SplitOptions
from recbench.data.order import codes, row_hashes, time_order

TRAIN, VALID, TEST = range(3)
Parts = NDArray[np.int8]

# CoLLM's windows, in UTC: where training, validation and test begin, and where test ends.
COLLM_WINDOWS = {
    "ml-1m": ("2001-06", "2002-04", "2002-09", "2003-02"),
    "amazon-book": ("2017-01", "2017-12", "2017-12", "2018-01"),
}
_STAND_IN_SHARE = 0.1


def collm_bounds(options: SplitOptions) -> Ints:
    return np.array(COLLM_WINDOWS[options.protocol or ""], "datetime64[s]").astype(np.int64)


def assign_parts(events: pd.DataFrame, options: SplitOptions) -> Parts:
    match options.name:
        case "user-time":
            return _cut(*_from_end(events), options)
        case "global-time":
            from_end = np.empty(len(events), np.int64)
            from_end[time_order(events, False, options.ties)] = np.arange(len(events))[::-1]
            return _cut(from_end, np.array([len(events)]), options)
        case "random":
            seed = derive_seed(options.seed, "split")
            shuffled = np.argsort(row_hashes(events, seed), kind="stable")
            return _cut(*_from_end(events, shuffled), options)
        case "file-order":
            # Unlike the others, this rounds the training part down, as the published split does.
            from_end, sizes = _from_end(events, stable_order(events.index.to_numpy()))
            test = sizes - _share(sizes, 1 - (options.test or 0))
            return _parts(from_end, test, _share(sizes, options.valid or 0))
        case "leave-one-out":
            from_end, sizes = _from_end(events)
            one = (sizes >= 3).astype(np.int64)
            return _parts(from_end, one, one)
        case "collm":
            return _collm(events, options)
        case _:  # given
            return codes(events["part"]).astype(np.int8)


def _collm(events: pd.DataFrame, options: SplitOptions) -> Parts:
    _, valid_from, test_from, _ = collm_bounds(options)
    times = events["timestamp"].to_numpy()
    parts: Parts = np.searchsorted([valid_from, test_from], times, side="right").astype(np.int8)
    if valid_from == test_from and len(held_out := np.flatnonzero(parts)):
        by_time = held_out[time_order(events.iloc[held_out], False, options.ties)]
        parts[by_time[: len(by_time) // 2]] = VALID
    return parts


def last_tenth(train: pd.DataFrame) -> Mask:
    """Each user's last training rows, which stand in where a split has no validation part.

    They are last in the order of histories, so no row that is fitted can know them.
    """
    from_end, sizes = _from_end(train)
    return from_end < np.maximum(_share(sizes, _STAND_IN_SHARE), sizes > 1)


def _from_end(events: pd.DataFrame, order: Ints | None = None) -> tuple[Ints, Ints]:
    """How many of its user's rows follow each row, in `order`; and how many the user has."""
    users = codes(events["user_id"])
    counts = np.bincount(users)
    from_end = np.repeat(np.cumsum(counts) - 1, counts)
    from_end -= np.arange(len(users))
    if order is not None:
        from_end[order[stable_order(users[order])]] = from_end.copy()
    return from_end, np.repeat(counts, counts)


def _cut(from_end: Ints, sizes: Ints, options: SplitOptions) -> Parts:
    return _parts(from_end, _share(sizes, options.test or 0), _share(sizes, options.valid or 0))


def _parts(from_end: Ints, test: Ints, valid: Ints) -> Parts:
    parts: Parts = (from_end < test).astype(np.int8) + (from_end < test + valid)
    return parts


def _share(counts: Ints, share: float) -> Ints:
    """`counts * share` rounded down, exactly: in floating point, 100 * 0.29 falls short of 29."""
    exact = Fraction(share).limit_denominator(10**6)
    shares = counts * exact.numerator
    shares //= exact.denominator
    return shares
