"""Headers in the middle of a file."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbench.core.errors import InputError
from recbench.readers.cells import Cells
from recbench.readers.roles import plain


def drop_repeated_headers(cells: Cells, columns: Mapping[str, pd.Categorical]) -> None:
    """Joined files repeat their header. It must name the columns in the same order each time."""
    if not cells.header or cells.account.unit != "line":
        return
    names = {plain(name) for name in cells.header if name}
    rows = np.ones(len(cells.lines), bool)
    for column in columns.values():
        rows &= np.append(_among(column.categories, names), False)[column.codes]
    for row in np.flatnonzero(rows):
        for role, column in cells.columns.items():
            if plain(column[int(row)].as_py()) != plain(cells.account.columns[role]):
                raise InputError(
                    f"{cells.account.source}, line {cells.lines[row]}: a second header puts the "
                    "columns in another order. Join the files so that their columns agree."
                )
    cells.leave_out(rows, "the header again", "layout")


def _among(texts: pd.Index, names: set[str]) -> np.ndarray:
    """`plain(text) in names`, quick enough for millions of ids."""
    lower = pc.utf8_lower(pa.array(texts, pa.string()))
    bare = pc.replace_substring_regex(lower, r":(token|float)(_seq)?$|[^\pL\pN]", "")
    return np.asarray(pc.is_in(bare, pa.array(sorted(names), pa.string())))
