"""Reading the columns that are asked for, as text, from a table in any format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbench.core.arrays import Floats, Ints, Mask
from recbench.core.errors import InputError
from recbench.readers.columns import choose_columns
from recbench.readers.formats.delimited import Delimited
from recbench.readers.formats.files import WORKBOOK_STARTS, File
from recbench.readers.formats.layout import CountNames, Layout, find_layout
from recbench.readers.formats.ragged import ItemBlocks, UserLines
from recbench.readers.formats.records import find_records
from recbench.readers.formats.sheets import read_sheet
from recbench.readers.formats.table import HEAD_ROWS, Account, Kind, Table
from recbench.readers.formats.text import LATIN, Text
from recbench.readers.formats.typed import PARQUET_START, Frame, Parquet
from recbench.readers.formats.values import holds_no_value, to_ids, to_numbers
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import Role, named_roles, plain

Source: TypeAlias = File | pd.DataFrame
FindLayout = Callable[[list[str], CountNames, ReadingOptions], Layout | None]

# A file that begins with this many bad rows and hardly a good one is not worth reading on.
_HOPELESS = 10_000


@dataclass
class Cells:
    columns: dict[str, pa.ChunkedArray]
    lines: Ints
    kept: Mask
    header: list[str]
    account: Account
    options: ReadingOptions
    head: Sequence[Sequence[str]] = ()
    """The first rows, with the columns that were not asked for."""
    ends_mid_line: bool = False
    shares_lines: bool = False
    """Whether lists have been spread over several rows each."""

    def ids(self, *roles: str) -> list[pd.Categorical]:
        """These columns as ids. Leaves out the repeated headers and blank rows that they show."""
        with ThreadPoolExecutor(2) as threads:
            columns = list(threads.map(to_ids, [self.columns[role] for role in roles]))
        if self.header and (self.account.unit == "line" or self.account.separator):
            self._leave_out_headers(columns)
        blank = np.all([column.codes < 0 for column in columns], axis=0)
        for texts in self.columns.values():
            blank = holds_no_value(texts, blank)
        self.leave_out(blank, "blank", "layout")
        return columns

    def numbers(self, role: str) -> Floats:
        return to_numbers(self.columns[role], zip(*self.head, strict=True))

    def leave_out(self, rows: Mask, reason: str, kind: Kind, shown: str | None = None) -> None:
        """A row is listed under its first fault alone. `shown` is the column to quote."""
        if rows.any() and len(places := np.flatnonzero(rows & self.kept)):
            example = self.columns[shown][int(places[0])].as_py() if shown else None
            self.account.leave_out(_distinct(self.lines[places]).tolist(), reason, kind, example)
            self.kept[places] = False

    def finish(self) -> None:
        rows = len(_distinct(self.lines[self.kept])) if self.shares_lines else self.kept.sum()
        self.account.rows = int(rows)
        self.account.require_few_bad_rows(self.options.max_bad_share)

    def _leave_out_headers(self, columns: list[pd.Categorical]) -> None:
        """Joined files repeat their header. It must name the columns in one order each time."""
        names = {plain(name) for name in self.header if name}
        rows = np.all([_among(column, names) for column in columns], axis=0)
        for row in np.flatnonzero(rows):
            for role, texts in self.columns.items():
                if plain(texts[int(row)].as_py()) != plain(self.account.columns[role]):
                    raise InputError(
                        f"{self.account.source}, line {self.lines[row]}: a second header puts the "
                        "columns in another order. Join the files so that their columns agree."
                    )
        self.leave_out(rows, "the header again", "layout")


def read_cells(
    source: Source,
    roles: Mapping[str, Role],
    options: ReadingOptions,
    find: FindLayout = find_layout,
) -> Cells:
    if isinstance(source, pd.DataFrame):
        return _gather(Frame(source), roles, options)
    with closing(source.chunks(also=WORKBOOK_STARTS)) as chunks:
        first = next(chunks)
        if first.startswith(PARQUET_START):
            return _gather(Parquet(source, chain([first], chunks)), roles, options)
        if first.startswith(WORKBOOK_STARTS):
            sheet = _sheet(source, first + b"".join(chunks), roles, options, find)
            return _gather(sheet, roles, options)
        text = Text(source, chain([first], chunks), options.encoding)
        cells = _gather(_text_table(text, roles, options, find), roles, options)
    cells.account.form += f", {text.encoding}"
    cells.ends_mid_line = text.ends_mid_line and cells.account.separator is not None
    return cells


def _sheet(
    file: File, content: bytes, roles: Mapping[str, Role], options: ReadingOptions, find: FindLayout
) -> Table:
    name, text = read_sheet(file, content, partial(named_roles, roles=roles))
    layout = {"separator": "\t" if b"\t" in text else None, "quoting": True}
    table = _text_table(
        Text(file, iter([text]), None), roles, options.model_copy(update=layout), find
    )
    form = table.account.form.removeprefix("tab-separated, ").replace("line", "row")
    table.account.form, table.account.unit = f"sheet {name!r}, {form}", "row"
    return table


def _text_table(
    text: Text, roles: Mapping[str, Role], options: ReadingOptions, find: FindLayout
) -> Table:
    source, rest, named = str(text.file), iter(text), partial(named_roles, roles=roles)
    first = next(rest, b"") + next(rest, b"")
    if not (start := first.lstrip()):
        raise InputError(f"{source} is empty.")
    lines = [line.decode() for line in first.split(b"\n", HEAD_ROWS)[:-1]]
    blocks: Iterator[bytes] = chain([first], rest)
    if records := find_records(source, blocks, lines, named, options.row == "sequence"):
        return records
    layout = find(lines, named, options)
    if "history" in roles and (
        ragged := ItemBlocks.found_in(source, blocks, lines, options)
        or UserLines.found_in(source, blocks, lines, layout, named, options)
    ):
        return ragged
    if layout:
        return Delimited(source, first, rest, layout)
    kind = "a binary file" if text.encoding == LATIN or b"\0" in start[:200] else "no table"
    raise InputError(
        f"{source} is {kind}: it starts with {start[:60].decode(errors='ignore')!r}. "
        "If it has an unusual separator, name that with --set dataset.separator=TEXT."
    )


def _gather(table: Table, roles: Mapping[str, Role], options: ReadingOptions) -> Cells:
    places, account = choose_columns(table, roles), table.account
    for name, place in places.items():
        if name in roles and roles[name].is_prose:
            table.expect_prose(place)
    lines = [np.empty(0, np.int64)]
    parts: dict[str, list[pa.Array]] = {name: [] for name in places}
    for numbers, columns in table.batches(list(places.values())):
        lines.append(numbers)
        for name, column in zip(places, columns, strict=True):
            parts[name] += column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        account.rows += len(numbers)
        if account.count("bad") > max(_HOPELESS, account.rows):
            account.require_few_bad_rows(options.max_bad_share)
    whole = {name: pa.chunked_array(chunks, pa.string()) for name, chunks in parts.items()}
    kept = np.ones(account.rows, bool)
    return Cells(whole, np.concatenate(lines), kept, table.header, account, options, table.head)


def _distinct(lines: Ints) -> Ints:
    return lines[np.diff(lines, prepend=0) > 0]


def _among(ids: pd.Categorical, names: set[str]) -> Mask:
    """`plain(id) in names`, quick enough for millions of ids."""
    lower = pc.utf8_lower(pa.array(ids.categories, pa.string()))
    bare = pc.replace_substring_regex(lower, r":(token|float)(_seq)?$|[^\pL\pN]", "")
    return np.isin(ids.codes, np.flatnonzero(pc.is_in(bare, pa.array(names, pa.string()))))
