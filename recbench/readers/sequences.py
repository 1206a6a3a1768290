"""A row may hold a sequence: a list in its item cell, a history beside it, or both.

Here each entry of such a list gets a row of its own. `windows` then tells events from mere repeats.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbench.core.arrays import Floats, Ints, Mask
from recbench.core.errors import InputError
from recbench.readers.cells import Cells
from recbench.readers.formats.lists import (
    entries_of,
    holds_lists,
    is_bracketed,
    is_broken,
    split_lists,
)
from recbench.readers.formats.values import any_match, to_ids, to_numbers, to_title
from recbench.readers.roles import LISTS, plain
from recbench.readers.side import Titles
from recbench.readers.times import to_seconds

_SAMPLE = 1000
_DATE = r"\d+[-/.]\d+[-/.]\d+"
_SEVERAL_TIMES = (
    rf"^[\d.]+(\s*[;| ]\s*[\d.]+)+$|\d{{4}}, ?\d{{7}}|^\d+(, ?\d+){{2}}|{_DATE}.*[,;| ]{_DATE}"
)
_BROKEN = "the list is cut short, or holds more than plain values"
_CHOICE = "set dataset.row=sequence; if each is one item's id, dataset.row=event"
_NEXT_ITEMS = "; if this is the next item, name it as dataset.columns.item, and if not, set"


def has_lists(cells: Cells, users: pd.Categorical, items: pd.Categorical) -> bool:
    """Whether the item cells hold lists."""
    label, names = cells.account.columns["item"], items.categories
    if cells.options.row is not None:
        return cells.options.row != "event" and (
            _are_lists(names) or "history" not in cells.columns
        )
    if label.endswith("_seq") or (plain(label) in LISTS.split() and plain(label) != "items"):
        return True
    found, where = _are_lists(names), f"the cells of {label!r} in {cells.account.source}"
    if found is None and pd.Index(users.codes[cells.kept]).is_unique and _change_places(names):
        cure = "If each is one item's id, set dataset.row=event."
        cells.account.remarks.append(f"Each of {where} is taken for a list of items. {cure}")
        return True
    is_open = not found and plain(label) == "items" and names.str.contains("[ ,;|]").any()
    if found and len(names) < len(items) / 2 and _have_one_length(names):
        # Such lists, when many rows share each, may be ids of several parts, as semantic ids are.
        found, is_open = None, "rating" not in cells.columns
    if is_open:
        raise InputError(f"If {where} list items, {_CHOICE}.")
    if found is None:
        cells.account.found_row = "event"
        cells.account.remarks.append(f"Each of {where} is one id. If they list items, {_CHOICE}.")
    return bool(found)


def _are_lists(names: pd.Index) -> bool | None:
    bracketed = names[names.searchsorted("[") :][:10]
    return holds_lists([*names[:: len(names) // _SAMPLE + 1], *bracketed[bracketed < "\\"]])


def _change_places(names: pd.Index) -> bool:
    """Whether an entry starts one cell and comes later in another, as items do in lists."""
    lists = [entries_of(name) or [""] for name in names[:_SAMPLE]]
    return not {own[0] for own in lists}.isdisjoint(entry for own in lists for entry in own[1:])


def _have_one_length(names: pd.Index) -> bool:
    lengths = {len(entries_of(name)) for name in names[:_SAMPLE]}
    return len(lengths) == 1 and min(lengths) > 1


def one_row_per_item(cells: Cells) -> tuple[Cells, Ints]:
    """The new cells, and the row that each came from. Ratings, times and titles may be lists."""
    cells.leave_out(is_broken(cells.columns["item"]), _BROKEN, "bad", "item")
    items, lengths = split_lists(cells.columns["item"])
    cells.leave_out(lengths == 0, "no items", "layout")
    rows = np.repeat(np.arange(len(lengths)), lengths)
    is_first = np.diff(rows, prepend=-1) > 0
    columns = {"item": items}
    for role, column in cells.columns.items():
        if role == "time" and _has_single_times(column):
            columns[role] = column.take(rows)
        elif role in ("rating", "time", "title"):
            columns[role], fits = _parallel(column, lengths)
            if role != "title":
                cure = f"{_NEXT_ITEMS} dataset.columns.rating=false" * (role == "rating")
                cells.leave_out(~fits, f"not as many {role}s as items{cure}", "bad", role)
        elif role.startswith("history"):
            columns[role] = column.take(pa.array(rows, mask=~is_first)).fill_null("")
    listed = replace(cells, columns=columns, lines=cells.lines[rows], kept=cells.kept[rows])
    listed.shares_lines = True
    return listed, rows


def _has_single_times(column: pa.ChunkedArray) -> bool:
    """A date with spaces, such as 1 May 2020, is no list."""
    return not is_bracketed(column).any() and not any_match(column, _SEVERAL_TIMES)


def _parallel(column: pa.ChunkedArray, lengths: Ints) -> tuple[pa.ChunkedArray, Mask]:
    """An entry for each item; and which rows have that many. Those of the others are empty."""
    entries, own = split_lists(column)
    fits = own == lengths
    shifts = np.repeat(np.cumsum(own) - np.cumsum(lengths), lengths)
    places = pa.array(np.arange(lengths.sum()) + shifts, mask=~np.repeat(fits, lengths))
    return entries.take(places).fill_null(""), fits


def read_histories(cells: Cells, events: pd.DataFrame) -> tuple[pd.DataFrame | None, Titles]:
    """The entries of the kept rows' histories, with the `row` of `events` that each precedes.

    None if the column only has such a name.
    """
    columns = {role: column.filter(cells.kept) for role, column in cells.columns.items()}
    entries, lengths = split_lists(columns["history"])
    rows, items = np.repeat(np.arange(len(events)), lengths), to_ids(entries)
    account = cells.account
    if cells.options.columns.history is None and not _is_history(cells, events, items, lengths):
        label = account.columns["history"]
        for role in [role for role in account.columns if role.startswith("history")]:
            account.unused_columns.append(account.columns.pop(role))
        account.remarks += [
            f"The column {label!r} of {account.source} does not seem to list its items, and is "
            "not used. If it does, name it with dataset.columns.history."
        ] * bool(len(items))
        return None, {}
    if (broken := is_broken(columns["history"])).any():
        line = cells.lines[cells.kept][broken.argmax()]
        raise InputError(f"{account.source}, {account.unit} {line}: {_BROKEN}.")

    def parallel(role: str) -> pa.ChunkedArray | None:
        return _parallel(columns[role], lengths)[0] if role in columns and len(rows) else None

    past = events.iloc[rows].assign(item_id=items, row=rows)
    if "rating" in events:
        ratings = parallel("history_rating")
        past["rating"] = np.nan if ratings is None else to_numbers(ratings)
    if "timestamp" in events and (times := parallel("history_time")) is not None:
        seconds = _seconds(times, cells)
        past["timestamp"] = np.where(np.isnan(seconds), past["timestamp"], seconds)
    titles = _titles(columns["history_title"], items, lengths) if "history_title" in columns else {}
    return past[items.codes >= 0], titles


def _is_history(cells: Cells, events: pd.DataFrame, items: pd.Categorical, lengths: Ints) -> bool:
    """It has lists, of ids like the items'. Where users have several rows, of some of the items."""
    own, listed = (
        ids.categories.str.removesuffix(".0") for ids in (events["item_id"].array, items)
    )
    is_list = lengths.max() > 1 or is_bracketed(cells.columns["history"]).any()
    name = plain(cells.account.columns["history"])
    # An ordinary table may name each row's previous item.
    if not len(listed) or not (is_list or ("item" in name and not name.startswith("prev"))):
        return False
    if listed.isin(own).mean() > 0.5:
        return True
    digits = [ids[:_SAMPLE].str.contains(r"\d").mean() for ids in (own, listed)]
    numbers = [ids[:_SAMPLE].str.fullmatch(r"-?[\d.]+").mean() for ids in (own, listed)]
    is_alike = max(abs(a - b) for a, b in (digits, numbers)) <= 0.5
    rows_per_user = len(events) / events["user_id"].nunique()
    return bool(is_alike and (listed.isin(own).any() or rows_per_user < 2))


def _seconds(times: pa.ChunkedArray, cells: Cells) -> Floats:
    # Padding is no time, and would sway the choice of a unit.
    times = pc.replace_substring_regex(times, r"^\s*(0|-1)(\.0)?$", "")
    return to_seconds(times, cells.options.time_format, cells.account.source)[0]


def _titles(column: pa.ChunkedArray, items: pd.Categorical, lengths: Ints) -> Titles:
    """From the first row that shows each item. Parsing all the others would take long."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    needed = np.unique(rows[np.unique(items.codes, return_index=True)[1]])
    titles, _ = _parallel(column.take(needed), lengths[needed])
    pairs = zip(items[np.isin(rows, needed)], map(to_title, titles.to_pylist()), strict=True)
    return {item: title for item, title in pairs if title}
