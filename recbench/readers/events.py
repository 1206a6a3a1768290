"""Reading who rated what and when."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recbench.core.arrays import Floats
from recbench.core.errors import InputError
from recbench.readers.cells import Cells, Source, read_cells
from recbench.readers.formats.account import Account
from recbench.readers.formats.values import (
    holds_no_value,
    to_ids,
    to_numbers,
    without_float_spelling,
)
from recbench.readers.headers import drop_repeated_headers
from recbench.readers.options import Column, ReadingOptions
from recbench.readers.roles import USUAL, Role, plain
from recbench.readers.times import to_seconds
from recbench.readers.titles import titles_beside_events

_YEAR_1973 = 1e8
# Among this many times of one length, a shorter one at the very end of a file was cut.
_ENOUGH_TO_SEE_A_CUT = 20
_REVIEW_COLUMNS = {"text", "review", "reviewtext", "reviewbody", "body", "content", "comment"}
_REVIEW_COLUMNS |= {"parentasin"}


@dataclass(frozen=True)
class Events:
    table: pd.DataFrame
    """`user_id` and `item_id` as categories; `rating` and `timestamp` where the file has them."""
    titles: dict[str, str]
    account: Account
    lines: NDArray[np.int64] | None = None
    """Where each event starts in its file, counted from 1."""


def read_events(
    source: Source, options: ReadingOptions, published: Mapping[str, Column], with_titles: bool
) -> Events:
    """`published` has the columns' positions in the publisher's file, where that has no header."""
    names = ("user", "item", "rating", "time", *(["title"] if with_titles else []))
    roles = {
        name: Role(USUAL[name], getattr(options.columns, name), published.get(name), at < 2)
        for at, name in enumerate(names)
    }
    cells = read_cells(source, roles, options)
    account, columns = cells.account, cells.columns
    if not len(cells.lines):
        cells.finish(options)
    with ThreadPoolExecutor(2) as threads:
        users, items = threads.map(to_ids, [columns["user"], columns["item"]])
    drop_repeated_headers(cells, {"user": users, "item": items})
    _drop_blank_rows(cells, (users.codes < 0) & (items.codes < 0))
    cells.leave_out(users.codes < 0, "no user", "missing")
    cells.leave_out(items.codes < 0, "no item", "missing")

    numbers = {}
    if "rating" in columns:
        numbers["rating"] = to_numbers(columns["rating"])
        _drop_unreadable(cells, "rating", numbers["rating"], "the rating is not a number")
    if "time" in columns:
        numbers["timestamp"] = _times(cells, options)
    cells.finish(options)

    kept = slice(None) if cells.kept.all() else cells.kept
    ids = {"user_id": users[kept], "item_id": items[kept]}
    table = pd.DataFrame(ids | {name: each[kept] for name, each in numbers.items()}, copy=False)
    has_titles = "title" in columns and not _titles_head_reviews(cells, options)
    titles = titles_beside_events(cells, table["item_id"], options) if has_titles else {}
    return Events(table, titles, account, cells.lines[kept])


def with_plain_ids(events: Events) -> Events:
    """Read 12.0 as 12. It is decided for all ready files at once, so that they agree."""
    saved, source = events.table, events.account.source
    ids = {n: without_float_spelling(saved[n].array, source) for n in ("user_id", "item_id")}
    titles = events.titles
    if titles and ids["item_id"] is not saved["item_id"].array:
        names = pd.DataFrame({"saved": saved["item_id"], "plain": ids["item_id"]}).drop_duplicates()
        titles = {new: titles[old] for old, new in names.itertuples(index=False) if old in titles}
    return Events(pd.DataFrame(dict(saved.items()) | ids, copy=False), titles, events.account)


def _drop_blank_rows(cells: Cells, blank: np.ndarray) -> None:
    for column in cells.columns.values():
        blank = holds_no_value(column, blank)
    cells.leave_out(blank, "blank", "layout")


def _drop_unreadable(cells: Cells, role: str, values: Floats, reason: str) -> None:
    unreadable = np.isnan(values)
    cells.leave_out(holds_no_value(cells.columns[role], unreadable), f"no {role}", "missing")
    cells.leave_out(unreadable, reason, "bad", role)


def _times(cells: Cells, options: ReadingOptions) -> Floats:
    account = cells.account
    seconds, kind = to_seconds(cells.columns["time"], options.time_format, account.source)
    account.columns["time"] += f" ({kind})"
    if np.isnan(seconds[cells.kept]).all() and cells.kept.any():
        first = int(cells.kept.argmax())
        raise InputError(
            f"{account.source}, {account.unit} {cells.lines[first]}: "
            f"{cells.columns['time'][first].as_py()[:60]!r} is no time that recbench knows, nor "
            "is any other. Give a pattern, as in --set dataset.time_format=%d/%m/%y, or do without "
            "times: --set dataset.columns.time=false."
        )
    _drop_unreadable(cells, "time", seconds, f"the time is unlike the others, which are {kind}")
    if cells.ends_mid_line and _last_time_is_cut(cells, seconds):
        last = np.arange(len(seconds)) == len(seconds) - 1
        cells.leave_out(last, "the file is cut off in this row", "bad", "time")
    is_only_called_time = "timestamp" not in plain(account.columns["time"])
    if is_only_called_time and cells.header and seconds[cells.kept].max(initial=0) < _YEAR_1973:
        account.remarks.append(
            f"The times in {account.source} are too small to be dates, but order its events. If "
            "they are durations, set dataset.columns.time=false."
        )
    return seconds


def _last_time_is_cut(cells: Cells, seconds: Floats) -> bool:
    if len(seconds) < 2 or not seconds[-2] >= _YEAR_1973:
        return False
    tail = cells.columns["time"][max(0, len(seconds) - 1000) :].to_pylist()
    if not all(map(str.isdigit, tail)):
        return False
    *others, last = map(len, tail)
    has_many = len(others) >= _ENOUGH_TO_SEE_A_CUT
    return bool(last < min(others) == max(others) and (has_many or seconds[-1] < _YEAR_1973))


def _titles_head_reviews(cells: Cells, options: ReadingOptions) -> bool:
    """Amazon 2023 calls a review's headline `title`. In a prompt it would give the rating away."""
    names = {plain(name) for name in cells.header or ()}
    # Kaggle's copy of Amazon's books has `review/summary` for the headline.
    if options.columns.title is None and names & _REVIEW_COLUMNS and "reviewsummary" not in names:
        cells.account.unused.append(cells.account.columns.pop("title"))
        cells.account.remarks.append(
            f"The titles in {cells.account.source} seem to head reviews, and are not used. If they "
            "name the items, say so with dataset.columns.title."
        )
        return True
    return False
