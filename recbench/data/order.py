"""Hashing and sorting millions of events."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recbench.core.arrays import Ints, Mask
from recbench.core.sorting import stable_order
from recbench.data.options import Ties

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def codes(column: pd.Series) -> NDArray[np.signedinteger]:
    return np.asarray(column.array.codes)


def pair_codes(events: pd.DataFrame) -> Ints:
    items = events["item_id"]
    return codes(events["user_id"]).astype(np.int64) * len(items.cat.categories) + codes(items)


def chosen(events: pd.DataFrame, rows: Ints | Mask) -> pd.DataFrame:
    """`events.iloc[rows]`, in half the time."""
    columns = {
        name: pd.Categorical.from_codes(codes(column)[rows], dtype=column.dtype, validate=False)
        if column.dtype == "category"
        else column.to_numpy()[rows]
        for name, column in events.items()
    }
    return pd.DataFrame(columns, events.index.to_numpy()[rows], copy=False)


def row_hashes(events: pd.DataFrame, seed: int = 0) -> Hashes:
    hashes = _pair_hashes(events) + np.uint64(seed)
    for salt, name in enumerate(("rating", "timestamp"), 1):
        _mix(hashes)
        if name in events:
            # Adding zero makes −0.0 the same number as 0.0.
            hashes ^= (events[name].to_numpy() + 0.0).view(np.uint64)
            hashes += np.uint64(salt)
            _mix(hashes)
    return _mix(hashes)


def time_order(events: pd.DataFrame, by_user: bool, ties: Ties = "hash") -> Ints:
    """The index of `events` is their order in the file."""
    if ties == "hash":
        return _hashed_time_order(events, by_user)
    return np.lexsort([events.index, events["timestamp"], *[codes(events["user_id"])] * by_user])


def _hashed_time_order(events: pd.DataFrame, by_user: bool) -> Ints:
    """No row order can change it. Ids would not do: they put old films first."""
    times, ties = events["timestamp"].to_numpy(), _pair_hashes(events)
    user_bits = len(events["user_id"].cat.categories).bit_length() if by_user else 0
    room = 63 - user_bits
    # One sort on a packed key does nearly all; rows that it cannot tell apart are sorted again.
    elapsed = times - times.min()
    keys = elapsed.astype(np.uint64)
    spare = room - int(keys.max()).bit_length()
    if spare > 0 and np.array_equal(keys, elapsed):
        keys <<= np.uint64(spare)
        keys |= ties >> np.uint64(64 - spare)
    else:
        keys = (elapsed * (2.0 ** (room - 1) / elapsed.max())).astype(np.uint64)
    del elapsed
    if by_user:
        keys |= codes(events["user_id"]).astype(np.uint64) << np.uint64(room)
    # A plain argsort slows down once the rows outgrow the processor's cache. Sorting by the keys'
    # leading bits does not, and leaves little to do.
    order = stable_order((keys >> np.uint64(len(keys).bit_length())).view(np.int64))
    keys = keys[order]
    finer = np.argsort(keys, kind="stable")
    order, keys = order[finer], keys[finer]
    del finer
    same = keys[1:] == keys[:-1]
    unsettled = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows = order[unsettled]
    last = [events[name].to_numpy()[rows] for name in ("rating",) if name in events]
    order[unsettled] = rows[np.lexsort([rows, *last, ties[rows], times[rows], keys[unsettled]])]
    return order


def _pair_hashes(events: pd.DataFrame) -> Hashes:
    hashes = _id_hashes(events["user_id"], "user")
    hashes += _id_hashes(events["item_id"], "item")
    # Without mixing, all users would put tied items in the same cyclic order.
    return _mix(hashes)


def _id_hashes(ids: pd.Series, salt: str) -> Hashes:
    names = ids.cat.categories.to_numpy()
    hashes: Hashes = pd.util.hash_array(names, hash_key=salt * 4, categorize=False)
    return hashes.take(codes(ids))


def _mix(hashes: Hashes) -> Hashes:
    hashes ^= hashes >> np.uint64(32)
    hashes *= _ODD
    return hashes
