"""Reading who rated what and when."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.core.errors import InputError
from recbench.readers.cells import Cells, Source, read_cells
from recbench.readers.formats.table import Account
from recbench.readers.formats.values import holds_no_value, to_numbers, without_float_spelling
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import USUAL, Role, plain
from recbench.readers.side import Titles, titles_beside_events
from recbench.readers.times import to_seconds

_YEAR_1973 = 1e8
# Among this many times of one length, a shorter one at the very end of a file was cut.
_ENOUGH_TO_SEE_A_CUT = 20


@dataclass(frozen=True)
class Events:
    table: pd.DataFrame
    """`user_id` and `item_id` as categories; `rating` and `timestamp` where the file has them."""
    titles: Titles
    account: Account
    lines: Ints
    """Where each event starts in its file, counted from 1."""


def read_events(
    source: Source, options: ReadingOptions, published: Mapping[str, int], with_titles: bool
) -> Events:
    """`published` has the columns' positions in the publisher's file, where that has no header."""
    names = ("user", "item", "rating", "time", *(["title"] if with_titles else []))
    roles = {
        name: Role(USUAL[name], getattr(options.columns, name), published.get(name), at < 2)
        for at, name in enumerate(names)
    }
    cells = read_cells(source, roles, options)
    columns = cells.columns
    if not len(cells.lines):
        cells.finish()
    users, items = cells.ids("user", "item")
    cells.leave_out(users.codes < 0, "no user", "missing")
    cells.leave_out(items.codes < 0, "no item", "missing")

    values = {"user_id": users, "item_id": items}
    if "rating" in columns:
        values["rating"] = to_numbers(columns["rating"])
        _drop_unreadable(cells, "rating", values["rating"], "the rating is not a number")
    if "time" in columns:
        values["timestamp"] = _times(cells)
    cells.finish()

    kept = slice(None) if cells.kept.all() else cells.kept
    table = pd.DataFrame({name: each[kept] for name, each in values.items()}, copy=False)
    titles = titles_beside_events(cells, table["item_id"]) if "title" in columns else {}
    return Events(table, titles, cells.account, cells.lines[kept])


def with_plain_ids(saved: pd.DataFrame, titles: Titles, source: str) -> tuple[pd.DataFrame, Titles]:
    """The table and the titles, with 12.0 as 12. That is decided for all ready files at once."""
    ids = {n: without_float_spelling(saved[n].array, source) for n in ("user_id", "item_id")}
    if titles and ids["item_id"] is not saved["item_id"].array:
        names = pd.DataFrame({"saved": saved["item_id"], "plain": ids["item_id"]}).drop_duplicates()
        titles = {new: titles[old] for old, new in names.itertuples(index=False) if old in titles}
    return pd.DataFrame(dict(saved.items()) | ids, copy=False), titles


def _drop_unreadable(cells: Cells, role: str, values: Floats, reason: str) -> None:
    unreadable = np.isnan(values)
    cells.leave_out(holds_no_value(cells.columns[role], unreadable), f"no {role}", "missing")
    cells.leave_out(unreadable, reason, "bad", role)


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
