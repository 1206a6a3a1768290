"""What every format offers: named or numbered columns of text."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recbench.readers.formats.account import Account

HEAD_ROWS = 200

Batch = tuple[NDArray[np.int64], Sequence[pa.Array | pa.ChunkedArray]]
"""Each row's line number, and the columns asked for. An absent value is empty text."""


class Table(ABC):
    account: Account
    header: list[str] | None
    head: Sequence[Sequence[str]] = ()
    """The first rows, by which columns without names are told apart."""
    width: int
    separator: str | None = None

    @abstractmethod
    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        """All rows, once."""

    def label(self, place: int) -> str:
        return (self.header and self.header[place]) or f"column {place + 1}"


def batch_of(lines: Sequence[int], rows: Sequence[Sequence[str]], width: int) -> Batch:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return np.array(lines, np.int64), [pa.array(column, pa.string()) for column in columns]
