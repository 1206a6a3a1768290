"""From rows that show parts of a user's sequence to that sequence, with each event once.

The entries of lists come with two more columns: `row`, which is equal for the neighbours that one
row lists, and `is_history`. A row's own items are events. Those of its history are events only if
no row has them as its own, as with each user's first.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbench.core.arrays import Ints
from recbench.core.errors import InputError

_NO_ITEM = re.compile(r"-1|nan|na|none|null|\[?pad\]?|<pad>", re.IGNORECASE)
_USERS_SAMPLED = 1000
# The shares of rows that overlap another, between which a file could hold either.
_LISTS_UNTIL, _WINDOWS_FROM = 0.1, 0.5


class Row(NamedTuple):
    """Each item is one character, so that the methods of strings find overlaps."""

    moment: tuple[float, bool, str]
    """All that orders rows besides their items: the time, and then the part."""
    start: int
    """The place of its first entry."""
    history: str
    window: str
    """The history, and then the row's own items."""


def events_of(
    entries: pd.DataFrame, kind: str | None, source: str
) -> tuple[pd.DataFrame, list[str]]:
    """The entries that are events, in order; and notes. `kind` is dataset.row."""
    entries, notes = _without_padding(entries)
    if entries["is_history"].any():
        entries = _without_own_item_in_history(entries)
    elif kind == "window" or (kind is None and _are_windows(entries, source)):
        entries = entries.assign(is_history=entries["row"].duplicated(keep="last"))
    else:
        return entries, notes

    places, slots, unsure = [], [], 0
    for rows in _rows_by_user(entries):
        ordered = _in_order(rows)
        # A user's rows swap places only with each other, so a file that is in order stays as it is.
        for row, own in zip(rows, _new_entries(ordered), strict=True):
            places += own
            slots += [row.start] * len(own)
        unsure += any(_is_unsure(*pair) for pair in pairwise(ordered))
    events = entries.iloc[np.array(places)[np.argsort(slots, kind="stable")]]
    if unsure:
        notes.append(
            f"Some rows of {unsure:,} users have histories that do not overlap, and no times to "
            "tell them apart. They keep the file's order."
        )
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
    if not is_padding.any() and listed["row"].value_counts().nunique() in range(1, parts + 1):
        for from_end in (listed, listed[::-1]):
            is_padding[_run_of_padding(from_end, items)] = True
    if not is_padding.any():
        return entries, []
    note = f"In the lists, {items[is_padding].iloc[0]!r} is taken for padding, and left out."
    return entries[~is_padding], [note]


def _run_of_padding(listed: pd.DataFrame, everywhere: pd.Series) -> pd.Index:
    """Padding repeats at the start of lists, and has two of these three signs."""
    item = listed.drop_duplicates("row")["item_id"].mode().iloc[0]
    run = listed[~(listed["item_id"] != item).groupby(listed["row"]).cummax()]
    signs = item == "0", run["user_id"].nunique() > 1, len(run) == (everywhere == item).sum()
    return run.index if run["row"].duplicated().any() and sum(signs) > 1 else run.index[:0]


def _without_own_item_in_history(entries: pd.DataFrame) -> pd.DataFrame:
    """Some files end every history with the row's own item."""
    is_history, items = entries["is_history"].to_numpy(), entries["item_id"].array.codes
    lasts = np.flatnonzero(is_history[:-1] & ~is_history[1:])
    is_so = len(lasts) > 2 and np.array_equal(items[lasts], items[lasts + 1])
    return entries.drop(entries.index[lasts]) if is_so else entries


def _are_windows(entries: pd.DataFrame, source: str) -> bool:
    """Whether a user's lists repeat each other's items, or each brings new ones, as sessions do."""
    is_history = entries["row"].duplicated(keep="last")
    firsts = entries.loc[~entries["row"].duplicated(), "user_id"]
    with_several = firsts[firsts.duplicated()].unique()[:_USERS_SAMPLED]
    sample = entries.assign(is_history=is_history)[entries["user_id"].isin(with_several)]
    users = list(_rows_by_user(sample)) if len(sample) else []
    overlapping = sum(len(_followers(rows, least=2)) for rows in users)
    later = sum(min(len(rows) - 1, sum(bool(row.history) for row in rows)) for rows in users)
    if _LISTS_UNTIL * later < overlapping <= _WINDOWS_FROM * later:
        raise InputError(
            f"In {source}, some of a user's lists begin as another ends. If only the last item of "
            "a list is new, use --set dataset.row=window. If all are, --set dataset.row=sequence."
        )
    return overlapping > _WINDOWS_FROM * later


def _rows_by_user(entries: pd.DataFrame) -> Iterator[list[Row]]:
    """In the file's order."""
    items = entries["item_id"].array.codes
    starts = np.flatnonzero(~entries["row"].duplicated())
    ends = np.append(starts[1:], len(entries))
    pasts = np.add.reduceat(entries["is_history"].to_numpy(), starts, dtype=np.int64).tolist()
    lasts = entries.iloc[ends - 1]
    times = lasts["timestamp"].tolist() if "timestamp" in lasts else [0.0] * len(lasts)
    parts = lasts["part"].tolist() if "part" in lasts else ["train"] * len(lasts)
    bounds = list(zip(starts.tolist(), ends.tolist(), strict=True))
    for own in lasts.groupby("user_id", observed=True).indices.values():
        text = _as_characters(np.concatenate([items[slice(*bounds[at])] for at in own]))
        rows, done = [], 0
        for at in own.tolist():
            start, end = bounds[at]
            window = text[done : (done := done + end - start)]
            moment = times[at], parts[at] == "test", parts[at]
            rows.append(Row(moment, start, window[: pasts[at]], window))
        yield rows


def _as_characters(items: Ints) -> str:
    return str(pd.factorize(items)[0].astype("<u4").tobytes().decode("utf-32-le", "surrogatepass"))


def _in_order(rows: list[Row]) -> list[Row]:
    """As one chain if they form one. Otherwise by time and part, and then by their overlaps."""
    rows = sorted(rows, key=lambda row: row.moment)
    if chained := _chained(rows):
        return chained
    groups = (list(own) for _, own in groupby(rows, key=lambda row: row.moment))
    return [row for own in groups for row in _chained(own) or _by_overlap(own)]


def _chained(rows: list[Row]) -> list[Row] | None:
    """An order in which each history is the end of the window before it, if there is one."""
    width = max(len(row.history) for row in rows)

    def next_history(row: Row) -> str:
        return row.window[-width:]

    def orders() -> Iterator[list[Row]]:
        yield rows
        yield sorted(rows, key=lambda row: (row.moment, -row.start))
        # A history may recur, so this is Hierholzer's walk along every edge of a graph.
        waiting = defaultdict(list)
        for row in reversed(rows):
            waiting[row.history].append(row)
        surplus = Counter(row.history for row in rows) - Counter(map(next_history, rows))
        path, walked = [waiting[next(iter(surplus), rows[0].history)].pop()], []
        while path:
            if onward := waiting[next_history(path[-1])]:
                path.append(onward.pop())
            else:
                walked.append(path.pop())
        yield walked[::-1]

    whole = (order for order in orders() if len(order) == len(rows))
    return next(
        (o for o in whole if all(b.history == next_history(a) for a, b in pairwise(o))), None
    )


def _by_overlap(rows: list[Row]) -> list[Row]:
    """For rows with gaps between them. Those that overlap no other keep their order."""
    followers = _followers(rows, least=1)
    followed = set(followers.values())
    ordered = []
    for row in (first for first in rows if first not in followed):
        ordered.append(row)
        while ordered[-1] in followers:
            ordered.append(followers[ordered[-1]])
    return ordered


def _followers(rows: Sequence[Row], least: int) -> dict[Row, Row]:
    """For each row that has one, the nearest whose history shows how its window ends."""
    ending_in = defaultdict(list)
    for row in rows:
        ending_in[row.window[-1]].append(row)
    links = (
        (len(later.history) - length, -length, row, later)
        for later in rows
        for length, item in enumerate(later.history, 1)
        for row in ending_in.get(item, ())
        if length >= min(least, len(later.history), len(row.window))
        and _ends_alike(row.window, later.history[:length])
    )
    followers: dict[Row, Row] = {}
    followed = set()
    # The first and the last row of each run that is linked so far name each other.
    other_end = {row: row for row in rows}
    for *_, row, later in sorted(links):
        if row not in followers and later not in followed and other_end[row] != later:
            followers[row] = later
            followed.add(later)
            first, last = other_end[row], other_end[later]
            other_end[first], other_end[last] = last, first
    return followers


def _ends_alike(a: str, b: str) -> bool:
    return a.endswith(b) or b.endswith(a)


def _is_unsure(row: Row, later: Row) -> bool:
    if row.moment != later.moment or not row.history or row.window.endswith(later.history):
        return False
    return set(row.window).isdisjoint(later.history)


def _new_entries(rows: list[Row]) -> list[list[int]]:
    """For each row, the places of its own items, and before them of those that are new."""
    told, found = "", []
    for row in rows:
        places = range(row.start, row.start + len(row.window))
        if told and (before := row.history.find(told)) > 0:
            # This history reaches further back than all before it.
            found[0][:0], told = places[:before], row.history[:before] + told
        known = _known_start(row.history, told)
        told += row.window[known:]
        found.append(list(places[known:]))
    return found


def _known_start(history: str, told: str) -> int:
    """How many of the history's first items have been told. It may skip some, such as dislikes."""
    if told.endswith(history):
        return len(history)
    rest = iter(told)
    in_order = len(list(takewhile(lambda item: item in rest, history)))
    overlaps = (length for length in range(in_order, 0, -1) if told.endswith(history[:length]))
    return in_order if in_order == len(history) else next(overlaps, in_order)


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
