"""What each row may know about its user's past."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from recbench.core.arrays import Ints, Mask
from recbench.core.grouping import group_by
from recbench.data.filters import once_per_pair
from recbench.data.options import HistoryOptions
from recbench.data.order import codes
from recbench.data.rows import PARTS, known_parts

History = tuple[str, ...]


def liked_before(
    ordered: pd.DataFrame, liked: Mask, options: HistoryOptions, titles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each event, the user's last liked items, oldest first, never with the event's own item.

    They come as tuples of ids, and as tuples of `titles`, which has one for each category of item.
    """
    users, items, parts = (codes(ordered[name]) for name in ("user_id", "item_id", "part"))
    names = ordered["item_id"].cat.categories.to_numpy(), titles
    found = np.empty(len(users), object), np.empty(len(users), object)
    recurs = ~once_per_pair(ordered, "first")
    for known, readers in group_by(PARTS, lambda part: known_parts(part, options.mode)).items():
        rows = np.flatnonzero(np.isin(PARTS, readers)[parts])
        likes = np.flatnonzero(liked & np.isin(PARTS, known)[parts])
        # A row may know the stretch of `likes` from its user's first up to the row itself.
        firsts, ends = users[likes].searchsorted(users[rows]), likes.searchsorted(rows)
        starts, liked_items = np.maximum(firsts, ends - options.length), items[likes]
        for histories, own in zip(found, names, strict=True):
            histories[rows] = _stretches(own[liked_items], starts, ends)
        for at in np.flatnonzero(recurs[rows]):
            row, past = rows[at], liked_items[firsts[at] : ends[at]][::-1]
            others = list(islice(filter(items[row].__ne__, past), options.length))[::-1]
            for histories, own in zip(found, names, strict=True):
                histories[row] = tuple(own[others])
    return found


def users_after(known: pd.DataFrame, users: Sequence[str], length: int) -> pd.DataFrame:
    """A row for each of `users`, with the time and the history at which their `known` rows end."""
    table = pd.DataFrame({"user_id": users})
    owners = pd.Index(users).get_indexer(known["user_id"])
    last_times = known["timestamp"].groupby(owners).max().reindex(table.index)
    table["timestamp"] = last_times.fillna(known["timestamp"].max())
    likes = np.flatnonzero(known["label"] == 1)
    likes = likes[np.argsort(owners[likes], kind="stable")]
    bounds = owners[likes].searchsorted(np.arange(len(table) + 1))
    starts, ends = np.maximum(bounds[:-1], bounds[1:] - length), bounds[1:]
    for column, source in (("history", "item_id"), ("history_titles", "title")):
        table[column] = _stretches(known[source].to_numpy()[likes], starts, ends)
    return table


def _stretches(values: np.ndarray, starts: Ints, ends: Ints) -> np.ndarray:
    """Each `values[start:end]` as a tuple. Equal neighbours share one, which saves memory."""
    is_new = (np.diff(starts, prepend=-1) != 0) | (np.diff(ends, prepend=-1) != 0)
    slices = map(slice, starts[is_new].tolist(), ends[is_new].tolist())
    tuples = np.fromiter(map(tuple(values.tolist()).__getitem__, slices), object, is_new.sum())
    return np.asarray(tuples[is_new.cumsum() - 1])
