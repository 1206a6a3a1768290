"""Putting one user's rows in order by how their lists overlap, and finding what each adds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbench.core.arrays import Ints


class Row(NamedTuple):
    """Each item is one character, so that the methods of strings find overlaps."""

    moment: tuple[float, bool, str]
    """All that orders rows besides their items: the time, and then the part."""
    start: int
    """The place of its first entry."""
    history: str
    window: str
    """The history, and then the row's own items."""


def rows_by_user(entries: pd.DataFrame) -> Iterator[list[Row]]:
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


def in_order(rows: list[Row]) -> list[Row]:
    """As one chain if they form one. Otherwise by time and part, and then by their overlaps.

    Where they form none, a row with a history that comes twice counts once.
    """
    rows = sorted(rows, key=lambda row: row.moment)
    if chained := _chained(rows):
        return chained
    distinct = {(row.moment, row.window) if row.history else row: row for row in rows[::-1]}
    if len(distinct) < len(rows):
        return in_order(sorted(distinct.values(), key=lambda row: row.start))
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
    followers = find_followers(rows, least=1)
    followed = set(followers.values())
    ordered = []
    for row in (first for first in rows if first not in followed):
        ordered.append(row)
        while ordered[-1] in followers:
            ordered.append(followers[ordered[-1]])
    return ordered


def find_followers(rows: Sequence[Row], least: int) -> dict[Row, Row]:
    """For each row that has one, the nearest whose history shows how its window ends."""
    ending_in = defaultdict(list)
    for row in rows:
        ending_in[row.window[-1]].append(row)
    links = (
        (len(later.history) - length, -length, row, later)
        for later in rows
        for length, item in enumerate(later.history, 1)
        for row in ending_in.get(item, ())
        if row.moment <= later.moment
        and length >= min(least, len(later.history), len(row.window))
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


def is_unsure(row: Row, later: Row) -> bool:
    if row.moment != later.moment or not row.history or row.window.endswith(later.history):
        return False
    return set(row.window).isdisjoint(later.history)


def new_entries(rows: list[Row]) -> list[list[int]]:
    """For each row, the places of its own items, and before them of those that are new."""
    told = ""
    found: list[list[int]] = []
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
    matched = len(list(takewhile(lambda item: item in rest, history)))
    overlaps = (length for length in range(matched, 0, -1) if told.endswith(history[:length]))
    return matched if matched == len(history) else next(overlaps, matched)
