"""From rows that show parts of a user's sequence to that sequence, with each event once.

The entries of lists come with two more columns: `row`, which is equal for the neighbours that one
row lists, and `is_history`. A row's own items are events. Those of its history are events only if
no row has them as its own, as with each user's first.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from recbench.core.errors import InputError
from recbench.readers.overlaps import (
    Row,
    find_followers,
    in_order,
    is_unsure,
    new_entries,
    rows_by_user,
)

_NO_ITEM = re.compile(r"-1|nan|na|none|null|\[?pad\]?|<pad>", re.IGNORECASE)
_USERS_SAMPLED = 1000
# The shares of rows that overlap another, between which a file could hold either.
_LISTS_UNTIL, _WINDOWS_FROM = 0.1, 0.5


def events_of(
    entries: pd.DataFrame, kind: str | None, source: str
) -> tuple[pd.DataFrame, list[str]]:
    """The entries that are events, in order; and notes. `kind` is dataset.row."""
    entries, notes = _without_padding(entries)
    if entries["is_history"].any():
        if _is_newest_first(entries):
            entries = _with_histories_reversed(entries)
            notes.append("The histories list the newest item first, and are read from their end.")
        entries = _without_own_item_in_history(entries)
    elif kind == "window" or (kind is None and _are_windows(entries, source)):
        entries = entries.assign(is_history=entries["row"].duplicated(keep="last"))
    else:
        return entries, notes

    places, slots, unsure, copies = [], [], 0, 0
    for rows in rows_by_user(entries):
        ordered = in_order(rows)
        # A user's rows swap places only with each other, so a file that is in order stays as it is.
        for row, own in zip(rows, new_entries(ordered), strict=False):
            places += own
            slots += [row.start] * len(own)
        copies += len(rows) - len(ordered)
        unsure += any(is_unsure(*pair) for pair in pairwise(ordered))
    events = entries.iloc[np.array(places)[np.argsort(slots, kind="stable")]]
    if copies:
        notes.append(f"Rows with the same history and item count only once: {copies:,} left out.")
    if unsure:
        notes.append(
            f"Some rows of {unsure:,} users have histories that do not overlap, and no times to "
            "tell them apart. They keep the file's order."
        )
    if "timestamp" in events:
        # A history with no times of its own has its row's, which may be a later row's.
        times = events["timestamp"]
        latest = times[::-1].groupby(events["user_id"][::-1], observed=True).cummin()
        events = events.assign(timestamp=times.mask(events["is_history"], latest))
    events, left_out = _with_usable_histories(events)
    return events, notes + left_out


def _without_padding(entries: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    is_listed = entries["is_history"]
    if not is_listed.any():
        is_listed = entries["row"].duplicated(keep=False)
    items = entries["item_id"]
    words = [name for name in items.cat.categories if _NO_ITEM.fullmatch(name)]
    is_padding = is_listed & items.isin(words)
    listed = entries[is_listed]
    # Each ready file may have a width of its own.
    parts = entries["part"].nunique() if "part" in entries else 1
    if not is_padding.any() and len(listed):
        is_even = listed["row"].value_counts().nunique() <= parts
        ends = listed, listed[::-1]
        runs = [run for end in ends for run in _runs_of_padding(end, items, is_even)]
        # Of two, the padding is the one that hardly occurs anywhere else.
        if runs:
            is_padding[max(runs, key=lambda own: len(own) / items.isin(items[own]).sum())] = True
    if not is_padding.any() and "0" in items.cat.categories:
        # CoLLM starts every history with a 0.
        starts = entries["is_history"] & ~entries["row"].duplicated()
        if starts.equals(items == "0") and entries.loc[starts, "user_id"].nunique() > 2:
            is_padding = starts
    if not is_padding.any():
        return entries, []
    note = f"In the lists, {items[is_padding].iloc[0]!r} is taken for padding, and left out."
    return entries[~is_padding], [note]


def _runs_of_padding(listed: pd.DataFrame, items: pd.Series, is_even: bool) -> Iterator[pd.Index]:
    """Padding starts lists. Its id is their commonest start, 0, or above all the items'."""
    firsts = listed.drop_duplicates("row")["item_id"]
    commonest = firsts.mode().iloc[0]
    numbers = [name for name in items.cat.categories if name.isdigit()]
    spare = ["0", max(numbers, key=lambda name: (len(name), name), default="0")]
    for item in dict.fromkeys([commonest, *firsts[firsts.isin(spare)].unique()]):
        run = listed[~(listed["item_id"] != item).groupby(listed["row"]).cummax()]
        repeats, users = run["row"].duplicated().any(), run["user_id"].nunique()
        is_only_there, fills_up = len(run) == (items == item).sum(), is_even and repeats
        is_so = item == commonest and fills_up and sum([item == "0", users > 1, is_only_there]) > 1
        if item in spare and is_only_there:
            # Without a repeat, it might be an item that some users happen to begin with.
            is_everywhere = users > max(2, 0.8 * listed["user_id"].nunique())
            in_histories = is_even and run["is_history"].all() and (repeats or is_everywhere)
            is_so |= in_histories or (repeats and users > 1)
        if is_so:
            yield run.index


def _without_own_item_in_history(entries: pd.DataFrame) -> pd.DataFrame:
    """Some files end every history with the row's own item."""
    is_history, items = entries["is_history"].to_numpy(), entries["item_id"].array.codes
    lasts = np.flatnonzero(is_history[:-1] & ~is_history[1:])
    is_so = len(lasts) > 2 and np.array_equal(items[lasts], items[lasts + 1])
    return entries.drop(entries.index[lasts]) if is_so else entries


def _are_windows(entries: pd.DataFrame, source: str) -> bool:
    """Whether a user's lists repeat each other's items, or each brings new ones, as sessions do."""
    users = _some_users(entries.assign(is_history=entries["row"].duplicated(keep="last")))
    overlapping = sum(len(find_followers(rows, least=2)) for rows in users)
    later = sum(min(len(rows) - 1, sum(bool(row.history) for row in rows)) for rows in users)
    if _LISTS_UNTIL * later < overlapping <= _WINDOWS_FROM * later:
        raise InputError(
            f"In {source}, some of a user's lists begin as another ends. If only the last item of "
            "a list is new, use --set dataset.row=window. If all are, --set dataset.row=sequence."
        )
    return overlapping > _WINDOWS_FROM * later


def _is_newest_first(entries: pd.DataFrame) -> bool:
    """Whether histories go back in time, or the next row's history has a row's item in front."""
    forward = backward = 0
    if "timestamp" in entries:
        steps = entries[entries["is_history"]].groupby("row")["timestamp"].diff()
        forward, backward = int((steps > 0).sum()), int((steps < 0).sum())
    for rows in _some_users(entries):
        longer = [row.history for row in rows if len(row.history) > 1]
        width = max(map(len, longer), default=0)
        appended = {row.window[-width:] for row in rows}
        prepended = {(row.window[-1] + row.history)[:width] for row in rows}
        forward += sum(own in appended and own not in prepended for own in longer)
        backward += sum(own in prepended and own not in appended for own in longer)
    return backward > 2 * forward + 1


def _with_histories_reversed(entries: pd.DataFrame) -> pd.DataFrame:
    places, is_history = np.arange(len(entries)), entries["is_history"].to_numpy()
    rows = (~entries["row"].duplicated()).cumsum()
    return entries.iloc[np.lexsort([np.where(is_history, -places, places), rows])]


def _some_users(entries: pd.DataFrame) -> list[list[Row]]:
    """The rows of the first users who have several."""
    firsts = entries.loc[~entries["row"].duplicated(), "user_id"]
    sample = entries[entries["user_id"].isin(firsts[firsts.duplicated()].unique()[:_USERS_SAMPLED])]
    return list(rows_by_user(sample)) if len(sample) else []


def _with_usable_histories(events: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """An event that only histories show is a training row, where it can be one."""
    is_history, faults = events["is_history"], {}
    if "rating" in events:
        why = "they have no rating. To keep them, do without ratings: dataset.columns.rating=false"
        faults[why] = events["rating"].isna()
    if "part" in events:
        is_held_out = ~is_history & (events["part"] != "train")
        why = "they come after a held-out row of their user, so training must not see them"
        faults[why] = is_history & is_held_out.groupby(events["user_id"], observed=True).cummax()
        events = events.assign(part=events["part"].mask(is_history, "train"))
    notes, kept = [], pd.Series(True, events.index)
    for why, faulty in faults.items():
        if count := (faulty & kept).sum():
            notes.append(f"{count:,} events that only histories show are left out: {why}.")
        kept &= ~faulty
    if "part" in events and (count := (is_history & kept).sum()):
        notes.append(f"{count:,} events that only histories show count as training rows.")
    return events[kept], notes
