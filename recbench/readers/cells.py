"""Reading the columns that are asked for, as text, from a table in any format."""

import re
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from recbench.core.errors import InputError
from recbench.readers.columns import choose_columns
from recbench.readers.formats.account import Account, Kind
from recbench.readers.formats.delimited import Delimited
from recbench.readers.formats.files import File
from recbench.readers.formats.layout import find_layout
from recbench.readers.formats.records import Records
from recbench.readers.formats.table import HEAD_ROWS, Table
from recbench.readers.formats.text import LATIN, Text
from recbench.readers.formats.typed import Frame, Parquet
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import Role, named_roles

Source: TypeAlias = File | pd.DataFrame
Mask = NDArray[np.bool_]

# A file that begins with this many bad rows and hardly a good one is not worth reading on.
_HOPELESS = 10_000
# Not any brace: an id may be {a GUID in braces}.
_RECORD = re.compile(r"""\s*\[?\s*(\{\s*(u?["']|$)|(?<=\[)$)""")
_RECORD_WITHIN = 2


@dataclass
class Cells:
    columns: dict[str, pa.ChunkedArray]
    lines: NDArray[np.int64]
    kept: Mask
    header: list[str] | None
    account: Account
    ends_mid_line: bool = False

    def leave_out(self, rows: Mask, reason: str, kind: Kind, shown: str | None = None) -> None:
        """A row is listed under its first fault alone. `shown` is the column to quote."""
        if rows.any() and len(places := np.flatnonzero(rows & self.kept)):
            example = self.columns[shown][int(places[0])].as_py() if shown else None
            self.account.leave_out(self.lines[places], reason, kind, example)
            self.kept[places] = False

    def finish(self, options: ReadingOptions) -> None:
        self.account.rows = int(self.kept.sum())
        self.account.require_few_bad_rows(options.max_bad_share)


def read_cells(source: Source, roles: Mapping[str, Role], options: ReadingOptions) -> Cells:
    if isinstance(source, pd.DataFrame):
        return _gather(Frame(source, Account("the DataFrame")), roles, options)
    with closing(source.chunks()) as chunks:
        first, account = next(chunks), Account(str(source))
        if first.startswith(b"PAR1"):
            return _gather(_parquet(source, first, chunks, account), roles, options)
        text = Text(source, chain([first], chunks), options.encoding)
        table = _text_table(text, roles, options, account)
        cells = _gather(table, roles, options)
    account.form += f", {text.encoding}"
    cells.ends_mid_line = text.ends_mid_line and table.separator is not None
    return cells


def _parquet(
    file: File, first: bytes, rest: Generator[bytes, None, None], account: Account
) -> Table:
    with file.path.open("rb") as stored:
        is_packed = stored.read(4) != b"PAR1"
    return Parquet(pa.BufferReader(first + b"".join(rest)) if is_packed else file.path, account)


def _text_table(
    text: Text, roles: Mapping[str, Role], options: ReadingOptions, account: Account
) -> Table:
    blocks = iter(text)
    first = next(blocks, b"") + next(blocks, b"")
    start = first.lstrip()
    if not start:
        raise InputError(f"{account.source} is empty.")
    lines = [line.decode() for line in first.split(b"\n", HEAD_ROWS)[:-1]]
    if any(map(_RECORD.match, list(filter(str.strip, lines))[:_RECORD_WITHIN])):
        return Records(first, blocks, account)
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.separator or "")
    names_columns = partial(named_roles, roles=roles)
    layout = find_layout(
        lines, names_columns, separator or options.separator, options.quoting, options.header
    )
    if layout is None:
        kind = "a binary file" if text.encoding == LATIN or b"\0" in start[:200] else "no table"
        raise InputError(
            f"{account.source} is {kind}: it starts with {start[:60].decode(errors='ignore')!r}. "
            "If it has an unusual separator, name that with --set dataset.separator=TEXT."
        )
    return Delimited(first, blocks, layout, account)


def _gather(table: Table, roles: Mapping[str, Role], options: ReadingOptions) -> Cells:
    places, account = choose_columns(table, roles), table.account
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
    return Cells(whole, np.concatenate(lines), np.ones(account.rows, bool), table.header, account)
