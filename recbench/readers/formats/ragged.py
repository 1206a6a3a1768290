"""Text that is no table: a line for each user, or a block of lines for each item."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbench.readers.formats.delimited import Delimited
from recbench.readers.formats.layout import CountNames, Layout, find_layout
from recbench.readers.formats.lists import ID
from recbench.readers.formats.table import Account, Batch, Table, batch_of
from recbench.readers.formats.text import lines_of
from recbench.readers.formats.values import LIKE_A_TIME, trimmed
from recbench.readers.options import Columns, ReadingOptions

_MARKS = " \t,;|[]\"'"
_AS_SPACES = str.maketrans(dict.fromkeys(_MARKS, " "))
_GAP = re.compile(f"[{re.escape(_MARKS)}]+")
_HEADING = re.compile(r'\s*"?\d+:"?[\s,;|:"]*')
_USER_AND_COLON = re.compile(r"^(\s*\w+):(?=[^:]*$)")
_BARE_HEADING = re.compile(rb':"? *(?=\n)')
_STARS = re.compile(r"(-?\d|10)(\.\d+)?")
_USER_LINES = "a line for each user"
_MOST = 0.9
_HEADING_WITHIN = 5


class UserLines(Table):
    """A user and then the items, as P5 and LightGCN write them."""

    def __init__(self, source: str, blocks: Iterator[bytes], start: int, numbered: bool) -> None:
        self.header, self.width = ["user", "items"], 2
        self.account = Account(source, _USER_LINES, found_row="sequence")
        self._blocks, self._start, self._is_numbered = blocks, start, numbered

    @staticmethod
    def wrote(account: Account) -> bool:
        return account.form.startswith(_USER_LINES)

    @classmethod
    def found_in(
        cls,
        source: str,
        blocks: Iterator[bytes],
        lines: list[str],
        layout: Layout | None,
        named: CountNames,
        options: ReadingOptions,
    ) -> "UserLines | None":
        """Unless the options say so, only where the first `lines` allow no other reading."""
        is_asked = options.row in ("sequence", "window")
        if options.row == "event" or not _leave_it_open(options.columns):
            return None
        # NumPy wraps a long list, so that its quoted cell takes several lines.
        if layout and layout.header and any(map(layout.splitter.is_open, lines[layout.start :])):
            return None
        fits = layout is not None and layout.share_fitting(lines) > 0.8
        is_placed = options.columns.item and not is_asked
        # A spreadsheet fills up the header `user,items` with empty cells.
        is_filled_up = layout and len(layout.header) > 2 and not any(layout.header[2:])
        if layout and fits and not is_filled_up and (named(layout.header) > is_asked or is_placed):
            return None
        # Read with spaces, 0 1 2 3 is a user's line. With commas it may number padded columns.
        is_numbering = fits and layout and not layout.header and layout.splitter.separator != " "
        above = layout.start if layout and is_numbering else int(options.header is True)
        rows = list(map(_fields, lines))
        is_numbered = _share(ID, [item for row in rows for item in row[1:]]) > _MOST
        start = _first_user(rows, above, is_numbered, named)
        users = [row for row in rows[start:] if row]
        if not users or len(set(chain.from_iterable(map(_gaps, lines[start:])))) > 1:
            return None
        names_a_table = any(named(row) > 2 for row in rows[:start])
        has_index = above and lines[0][:1] in _MARKS
        if not is_asked and (names_a_table or has_index or not _are_sequences(users)):
            return None
        all_numbered = _share(ID, [item for row in users for item in row[1:]]) == 1
        table = cls(source, blocks, start, all_numbered)
        if not is_asked and _may_lack_users(users):
            table.account.remarks.append(
                f"The first id on each line of {source} is taken for its user. If the lines list "
                "only items, put a user in front of each."
            )
        return table

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        number = 0
        for block in self._blocks:
            numbers, rows = [], []
            for line in lines_of(block):
                number += 1
                user, *items = _fields(line) or [""]
                if number <= self._start:
                    self.account.leave_out([number], "above the users", "layout")
                elif not items:
                    self.account.leave_out([number], "no items" if user else "blank", "layout")
                elif self._is_numbered and _are_words(items):
                    self.account.leave_out([number], "words in place of ids", "bad", line)
                else:
                    numbers.append(number)
                    rows.append([(user, f"[{' '.join(items)}]")[place] for place in places])
            yield batch_of(numbers, rows, len(places))


def _leave_it_open(given: Columns) -> bool:
    others = given.rating or given.time or given.title or given.history
    return given.user in (None, 1) and given.item in (None, 2) and not others


def _fields(line: str) -> list[str]:
    fields = _USER_AND_COLON.sub(r"\1 ", line.replace("::", " ")).translate(_AS_SPACES).split()
    return [first.removesuffix(":") for first in fields[:1]] + fields[1:]


def _gaps(line: str) -> set[str]:
    """What stands between a line's items. Several kinds of gap mean several columns."""
    gaps = _GAP.findall(line.replace("::", ",").strip(_MARKS))[1:]
    return {gap.strip(" \"'") for gap in gaps}


def _share(shape: re.Pattern[str], fields: Sequence[str]) -> float:
    return sum(bool(shape.fullmatch(field)) for field in fields) / max(1, len(fields))


def _are_words(items: Sequence[str]) -> bool:
    return 2 * sum(map(str.isalpha, items)) >= len(items)


def _first_user(rows: list[list[str]], start: int, is_numbered: bool, named: CountNames) -> int:
    """Where the users start, below any title or header."""
    users = [row[0] for row in rows if row]
    has_numbered_users = 2 * sum(map(str.isdigit, users)) > len(users)

    def is_user(row: list[str]) -> bool:
        is_title = has_numbered_users and not row[0].isdigit()
        return not (is_title or named(row) or (is_numbered and row[1:] and _are_words(row[1:])))

    return next((at for at, row in enumerate(rows) if at >= start and row and is_user(row)), start)


def _are_sequences(rows: list[list[str]]) -> bool:
    """Each user once, lines of several lengths, and only ids."""
    widths = Counter(map(len, rows))
    columns = [[row[at] for row in rows if at < len(row)] for at in (1, 2, 3)]
    may_be_a_table = len(widths) < 3 and max(widths) < 6 and _share(_STARS, columns[1]) > _MOST
    is_ragged = max(widths.values()) < _MOST * len(rows) and not may_be_a_table
    if not is_ragged or len({row[0] for row in rows}) < _MOST * len(rows):
        return False
    items, *others = (_share(LIKE_A_TIME, own) * (2 * len(own) > len(rows)) for own in columns)
    has_times = max(others) > 0.8 and items < 0.5
    return not has_times and _share(ID, [item for row in rows for item in row[1:]]) > _MOST


def _may_lack_users(rows: list[list[str]]) -> bool:
    """The first ids are in no order, and many of them are also items."""
    firsts, items = [row[0] for row in rows], {item for row in rows for item in row[1:]}
    orders = sorted(firsts), sorted(firsts, key=lambda name: (len(name), name))
    is_sorted = firsts in orders or firsts[::-1] in orders
    return not is_sorted and len(items.intersection(firsts)) > len(firsts) / 20


class ItemBlocks(Table):
    """The Netflix Prize's form: a line `ITEM:`, and below it `user,rating,date` for each rating."""

    def __init__(self, source: str, blocks: Iterator[bytes], layout: Layout) -> None:
        # Filled up, a heading is one more row, and Arrow can read the whole block.
        filler = f"{layout.splitter.separator}0".encode() * (layout.width - 1)
        filled = (_BARE_HEADING.sub(lambda end: end[0] + filler, block) for block in blocks)
        self._rows = Delimited(source, next(filled), filled, layout)
        last = [row[-1] for row in self._rows.head]
        rest = (
            ["rating", "date"]
            if layout.width > 2
            else ["date" if _share(LIKE_A_TIME, last) else "rating"]
        )
        self.header, self.width = ["user", "item", *rest], layout.width + 1
        self.account = self._rows.account
        self.account.form = "a block of lines for each item"

    @classmethod
    def found_in(
        cls, source: str, blocks: Iterator[bytes], lines: list[str], options: ReadingOptions
    ) -> "ItemBlocks | None":
        headings = [at for at, line in enumerate(lines) if _HEADING.fullmatch(line)]
        if not headings or sum(map(bool, lines[: headings[0]])) >= _HEADING_WITHIN:
            return None
        rows = [line for line in lines[headings[0] :] if not _HEADING.fullmatch(line)]
        layout = find_layout(rows, lambda cells: 0, options.model_copy(update={"header": False}))
        if layout is None or layout.width > 3 or any(re.match(r"\d+:[^:]", row) for row in rows):
            return None
        return cls(source, blocks, replace(layout, start=headings[0]))

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        item = ""
        for numbers, (users, *others) in self._rows.batches(range(self._rows.width)):
            is_heading = pc.ends_with(users := trimmed(users), ":")
            items = pc.fill_null_forward(pc.if_else(is_heading, pc.utf8_rtrim(users, ":"), None))
            items = pc.fill_null(items, pa.scalar(item))
            item = items[-1].as_py() if len(items) else item
            items = pc.if_else(pc.equal(users, ""), "", items)
            columns, is_row = [users, items, *others], ~np.asarray(is_heading)
            yield numbers[is_row], [columns[place].filter(is_row) for place in places]
