"""Reading who rated what and when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from recbench.core.arrays import Floats, Ints
from recbench.core.errors import InputError
from recbench.readers.cells import Cells, Source, read_cells
from recbench.readers.formats.table import Account
from recbench.readers.formats.values import (
    MAYBE_THOUSANDS,
    holds_no_value,
    to_ids,
    without_float_spelling,
)
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import USUAL, Role, plain
from recbench.readers.sequences import has_lists, one_row_per_item, read_histories
from recbench.readers.side import Titles, titles_beside_events
from recbench.readers.times import to_seconds

_IDS = ["user_id", "item_id"]
_SHORTEST_SCALE = 3
_YEAR_1973 = 1e8
# Among this many times of one length, a shorter one at the very end of a file was cut.
_ENOUGH_TO_SEE_A_CUT = 20


@dataclass(frozen=True)
class Events:
    table: pd.DataFrame
    """`user_id` and `item_id` as categories; `rating` and `timestamp` where the file has them.

    Where rows hold sequences, these are their entries, with the further columns of `windows`.
    """
    titles: Titles
    account: Account
    lines: Ints
    """Where each event starts in its file, counted from 1; 0 if it is only part of a list."""


def read_events(
    source: Source, options: ReadingOptions, published: Mapping[str, int], with_titles: bool
) -> Events:
    """`published` has the columns' positions in the publisher's file, where that has no header."""
    names = ("user", "item", "rating", "time", "history", *(["title"] if with_titles else []))
    roles = {
        name: Role(USUAL[name], getattr(options.columns, name), published.get(name), at < 2)
        for at, name in enumerate(names)
    }
    cells = read_cells(source, roles, options)
    if not len(cells.lines):
        cells.finish()
    users, items = cells.ids("user", "item")
    cells.leave_out(users.codes < 0, "no user", "missing")
    if has_lists(cells, users, items):
        cells, rows = one_row_per_item(cells)
        users, items = users[rows], to_ids(cells.columns["item"])
    cells.leave_out(items.codes < 0, "no item", "missing")

    columns, values = cells.columns, {"user_id": users, "item_id": items}
    if "rating" in columns:
        values["rating"] = _ratings(cells)
    if "time" in columns:
        values["timestamp"] = _times(cells)
    cells.finish()

    kept = slice(None) if cells.kept.all() else cells.kept
    table = pd.DataFrame({name: each[kept] for name, each in values.items()}, copy=False)
    titles = titles_beside_events(cells, table["item_id"]) if "title" in columns else {}
    events = Events(table, titles, cells.account, cells.lines[kept])
    return _with_sequences(events, cells) if cells.shares_lines or "history" in columns else events


def _with_sequences(events: Events, cells: Cells) -> Events:
    past, titles = read_histories(cells, events.table) if "history" in cells.columns else (None, {})
    if past is None and not cells.shares_lines:
        return events
    table = events.table.assign(row=events.lines, is_history=False)
    if past is not None:
        past = past.assign(row=events.lines[past["row"]], is_history=True)
        table = joined([past, table]).sort_values("row", kind="stable", ignore_index=True)
    lines = np.where(table["is_history"] | cells.shares_lines, 0, table["row"])
    return Events(table, titles | events.titles, events.account, lines)


def numbered_alike(files: Sequence[Events]) -> list[pd.DataFrame]:
    """Their tables. If any holds sequences, all get such columns, and no two a `row` in common."""
    if not any("row" in events.table for events in files):
        return [events.table for events in files]
    tables = (
        events.table
        if "row" in events.table
        else events.table.assign(row=events.lines, is_history=False)
        for events in files
    )
    return [table.assign(row=table["row"] * len(files) + at) for at, table in enumerate(tables)]


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below the other, with ids that stay categories."""
    ids = {name: union_categoricals([table[name] for table in tables]) for name in _IDS}
    others = pd.concat([table.drop(columns=_IDS) for table in tables], ignore_index=True)
    return others.assign(**ids)


def with_plain_ids(saved: pd.DataFrame, titles: Titles, source: str) -> tuple[pd.DataFrame, Titles]:
    """The table and the titles, with 12.0 as 12. That is decided for all ready files at once."""
    ids = {n: without_float_spelling(saved[n].array, source) for n in _IDS}
    if titles and ids["item_id"] is not saved["item_id"].array:
        names = pd.DataFrame({"saved": saved["item_id"], "plain": ids["item_id"]}).drop_duplicates()
        titles = {new: titles[old] for old, new in names.itertuples(index=False) if old in titles}
    return pd.DataFrame(dict(saved.items()) | ids, copy=False), titles


def without_unrated(table: pd.DataFrame, unrated: float | None) -> tuple[pd.DataFrame, list[str]]:
    """Also a note, on the rows that were left out or on those that look unrated."""
    if "rating" not in table:
        note = "dataset.unrated is set, but the data has no ratings."
        return table, [] if unrated is None else [note]
    ratings = table["rating"].to_numpy()
    if unrated is not None:
        count = int(np.count_nonzero(ratings == unrated))
        note = f"{count:,} rows that are rated {unrated:g} are left out, as not rated."
        return table[ratings != unrated], [note]
    lowest = ratings.min(initial=1)
    if lowest not in (0, -1) or ratings.max() < _SHORTEST_SCALE:
        return table, []
    # On a real scale the lowest rating is hardly commoner than the next, or most are low.
    others = ratings[ratings > lowest]
    count, next_lowest = len(ratings) - len(others), np.count_nonzero(others <= 1)
    if count <= 1.5 * next_lowest or others.min() <= 0 or np.median(others) <= others.max() / 2:
        return table, []
    return table, [
        f"{count:,} of {len(ratings):,} rows are rated {lowest:g}, and count as dislikes. If that "
        f"means not rated, as in Book-Crossing, drop them with --set dataset.unrated={lowest:g}."
    ]


def _drop_unreadable(cells: Cells, role: str, values: Floats, reason: str) -> None:
    unreadable = np.isnan(values)
    cells.leave_out(holds_no_value(cells.columns[role], unreadable), f"no {role}", "missing")
    cells.leave_out(unreadable, reason, "bad", role)


def _ratings(cells: Cells) -> Floats:
    ratings, texts = cells.numbers("rating"), cells.columns["rating"]
    if np.isnan(ratings).any():
        unclear = np.isnan(ratings) & np.asarray(pc.match_substring_regex(texts, MAYBE_THOUSANDS))
        why = "the rating is not a number until its comma is made a point, or dropped"
        cells.leave_out(unclear, why, "bad", "rating")
    _drop_unreadable(cells, "rating", ratings, "the rating is not a number")
    return ratings


def _times(cells: Cells) -> Floats:
    account, options = cells.account, cells.options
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
