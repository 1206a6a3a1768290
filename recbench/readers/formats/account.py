"""How a file was understood, and every row that was left out of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recbench.core.errors import InputError

Kind = Literal["layout", "missing", "bad"]
"""No row at all, such as a blank line; a row with an empty cell; a row that makes no sense."""

_LINES_SHOWN = 5


@dataclass(frozen=True)
class LeftOut:
    reason: str
    kind: Kind
    lines: list[NDArray[np.int64]]
    example: str | None

    @property
    def numbers(self) -> NDArray[np.int64]:
        return np.sort(np.concatenate(self.lines))

    def explain(self, unit: str) -> str:
        example = "" if self.example is None else f" ({self.example!r})"
        return f"{some_lines(self.numbers.tolist(), unit)}: {self.reason}{example}"


def some_lines(numbers: list[int], unit: str) -> str:
    shown = ", ".join(map(str, numbers[:_LINES_SHOWN]))
    more = f" and {len(numbers) - _LINES_SHOWN:,} more" if len(numbers) > _LINES_SHOWN else ""
    return f"{unit}{'s' * (len(numbers) > 1)} {shown}{more}"


@dataclass
class Account:
    source: str
    form: str = ""
    unit: Literal["line", "row"] = "line"
    rows: int = 0
    """How many were kept."""
    columns: dict[str, str] = field(default_factory=dict)
    """Each role's column, as a person would name it."""
    unused: list[str] = field(default_factory=list)
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """What a reader of results must know about this file."""
    separator: str | None = None

    def leave_out(
        self, lines: ArrayLike, reason: str, kind: Kind, example: str | None = None
    ) -> None:
        numbers = np.atleast_1d(np.asarray(lines, dtype=np.int64))
        if len(numbers):
            entry = self.left_out.setdefault(
                reason, LeftOut(reason, kind, [], example and example[:60])
            )
            entry.lines.append(numbers)

    def count(self, *kinds: Kind) -> int:
        chosen = (entry for entry in self.left_out.values() if entry.kind in kinds)
        return sum(len(lines) for entry in chosen for lines in entry.lines)

    def explain(self, *kinds: Kind) -> list[str]:
        return [entry.explain(self.unit) for entry in self.left_out.values() if entry.kind in kinds]

    def require_few_bad_rows(self, max_share: float) -> None:
        """Many bad rows mean that the file was misunderstood, so the good ones are suspect too."""
        bad, total = self.count("bad"), self.rows + self.count("bad", "missing")
        if total == 0:
            raise InputError(f"{self.source} has no rows of data.")
        if self.rows == 0:
            faults = "; ".join(self.explain("bad", "missing")[:3])
            raise InputError(f"{self.source} has no usable row. See {faults}.")
        if bad > max_share * total:
            raise InputError(
                f"{self.source}, {'; '.join(self.explain('bad')[:3])}. That is {bad:,} of "
                f"{total:,} rows, more than dataset.max_bad_share ({max_share:g}) lets us leave "
                "out. Mend them, or raise it."
            )

    def notes(self) -> list[str]:
        if not (count := self.count("bad", "missing")):
            return self.remarks
        faults = "; ".join(self.explain("bad", "missing")[:3])
        return [f"Left out {count:,} of the rows of {self.source}. See {faults}.", *self.remarks]

    def to_dict(self) -> dict[str, Any]:
        left_out = [
            vars(entry) | {"lines": entry.numbers.tolist()} for entry in self.left_out.values()
        ]
        kept = {name: getattr(self, name) for name in ("source", "form", "unit", "rows", "columns")}
        return kept | {"unused_columns": self.unused, "left_out": left_out}
