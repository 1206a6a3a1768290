"""Reading a publisher's further files, such as tags or product attributes, as plain text."""

from collections.abc import Mapping
from contextlib import closing

import pandas as pd

from recbench.readers.cells import read_cells
from recbench.readers.formats.account import Account
from recbench.readers.formats.files import File
from recbench.readers.formats.text import Text
from recbench.readers.formats.values import to_ids, to_title
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import Role, plain


def read_side_table(
    file: File, columns: Mapping[str, str | int], options: ReadingOptions
) -> tuple[pd.DataFrame, Account]:
    """The first column is the key: it must be there, and a row without it is left out."""
    key = next(iter(columns))
    roles = {
        name: Role(given=place)
        if isinstance(place, int)
        else Role([plain(each) for each in place.split()], required=name == key)
        for name, place in columns.items()
    }
    layout = {"header": not isinstance(columns[key], int), "separator": None}
    cells = read_cells(file, roles, options.model_copy(update=layout))
    table = pd.DataFrame({name: to_ids(column) for name, column in cells.columns.items()})
    for name in table.columns.drop(key):
        table[name] = table[name].map(to_title, na_action="ignore")
    cells.leave_out(table.isna().all(axis=1).to_numpy(), "blank", "layout")
    cells.leave_out(table[key].isna().to_numpy(), f"no {key}", "missing")
    cells.finish(options)
    return table.set_axis(cells.lines)[cells.kept].reindex(columns=list(columns)), cells.account


def read_lines(file: File, options: ReadingOptions) -> tuple[list[str], Account]:
    with closing(file.chunks()) as chunks:
        text = Text(file, chunks, options.encoding)
        lines = [line for block in text for line in block.decode().split("\n")[:-1]]
    return lines, Account(str(file), f"lines, {text.encoding}", rows=len(lines))
