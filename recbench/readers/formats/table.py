"""What every format gives: columns of text, and an account of how the file was understood."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from recbench.core.arrays import Ints
from recbench.core.errors import InputError
from recbench.core.notes import LEFT_OUT

HEAD_ROWS = 200
_LINES_SHOWN = 5

Batch = tuple[Ints, Sequence[pa.Array | pa.ChunkedArray]]
"""Each row's line number, and the columns asked for. An absent value is empty text."""

Kind = Literal["layout", "missing", "bad"]
"""No row at all, such as a blank line; a row with an empty cell; a row that makes no sense."""


@dataclass(frozen=True)
class LeftOut:
    reason: str
    kind: Kind
    lines: list[int]
    example: str | None

    def explain(self, unit: str) -> str:
        example = "" if self.example is None else f" ({self.example!r})"
        return f"{some_lines(self.lines, unit)}: {self.reason}{example}"


@dataclass
class Account:
    source: str
    form: str = ""
    unit: Literal["line", "row"] = "line"
    rows: int = 0
    """How many were kept."""
    columns: dict[str, str] = field(default_factory=dict)
    """Each role's column, as a person would name it."""
    unused_columns: list[str] = field(default_factory=list)
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """What a reader of results must know about this file."""
    separator: str | None = None
    found_row: Literal["event", "sequence"] | None = None
    """What its rows showed dataset.row to be, where another part's rows might not show it."""
    found_history: str | int | None = None
    """The name or position of a column that only its values showed to be a history."""

    def leave_out(self, lines: list[int], why: str, kind: Kind, example: str | None = None) -> None:
        entry = self.left_out.setdefault(why, LeftOut(why, kind, [], example and example[:60]))
        entry.lines.extend(lines)

    def count(self, *kinds: Kind) -> int:
        return sum(len(entry.lines) for entry in self.left_out.values() if entry.kind in kinds)

    def explain(self, *kinds: Kind) -> str:
        """The first three reasons of these kinds, each with its lines."""
        chosen = [entry for entry in self.left_out.values() if entry.kind in kinds]
        return "; ".join(entry.explain(self.unit) for entry in chosen[:3])

    def require_few_bad_rows(self, max_share: float) -> None:
        """Many bad rows mean that the file was misunderstood, so the good ones are suspect too."""
        bad, total = self.count("bad"), self.rows + self.count("bad", "missing")
        if total == 0:
            raise InputError(f"{self.source} has no rows of data.")
        if self.rows == 0:
            faults = self.explain("bad", "missing")
            raise InputError(f"{self.source} has no usable row. See {faults}.")
        if bad > max_share * total:
            raise InputError(
                f"{self.source}, {self.explain('bad')}. That is {bad:,} of {total:,} rows, more "
                f"than dataset.max_bad_share ({max_share:g}) lets us leave out. Mend them, or "
                "raise it."
            )

    def notes(self) -> list[str]:
        if not (count := self.count("bad", "missing")):
            return self.remarks
        faults = self.explain("bad", "missing")
        return [f"{LEFT_OUT} {count:,} of the rows of {self.source}. See {faults}.", *self.remarks]


class Table(ABC):
    account: Account
    header: list[str]
    """Empty if the columns have no names."""
    head: Sequence[Sequence[str]] = ()
    """The first rows, by which columns without names are told apart."""
    width: int
    has_row_names = False
    """Whether its first column is one that R's header leaves out."""

    @abstractmethod
    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        """All rows, once."""

    def expect_prose(self, place: int) -> None:  # noqa: B027
        """This column's cells may hold the separator, without quotes."""

    def label(self, place: int) -> str:
        return (self.header and self.header[place]) or f"column {place + 1}"


def batch_of(lines: Sequence[int], rows: Sequence[Sequence[str]], width: int) -> Batch:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return np.array(lines, np.int64), [pa.array(column, pa.string()) for column in columns]


def some_lines(numbers: list[int], unit: str) -> str:
    shown = ", ".join(map(str, numbers[:_LINES_SHOWN]))
    more = f" and {len(numbers) - _LINES_SHOWN:,} more" if len(numbers) > _LINES_SHOWN else ""
    return f"{unit}{'s' * (len(numbers) > 1)} {shown}{more}"
