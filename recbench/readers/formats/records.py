"""A record on each line, as JSON or as a Python literal. Literals are parsed, never run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from recbench.core.errors import InputError
from recbench.readers.formats.table import Account, Batch, Table, batch_of
from recbench.readers.formats.text import lines_of

# Numbers stay text, so that a long id loses no digit.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_SURROGATES = re.compile("[\ud800-\udfff]")


class Records(Table):
    def __init__(self, source: str, first: bytes, rest: Iterator[bytes]) -> None:
        self.account, self._line, self._rest = Account(source, "JSON lines"), 0, rest
        self._first = self._parsed(first)
        # Records may leave keys out, so the names come from a whole block.
        keys = (key for record in self._first[1] for key in record if isinstance(key, str))
        self.header = list(dict.fromkeys(keys))
        self.width = len(self.header)
        if not self.header:
            raise InputError(
                f"{source} looks like JSON, but not with one object on each line. Save it "
                "as JSON lines, as pandas does with to_json(orient='records', lines=True)."
            )

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        keys = [self.header[place] for place in places]
        for numbers, records in chain([self._first], map(self._parsed, self._rest)):
            rows = [[_as_text(record.get(key)) for key in keys] for record in records]
            yield batch_of(numbers, rows, len(keys))

    def _parsed(self, block: bytes) -> tuple[list[int], list[dict[Any, Any]]]:
        numbers, records = [], []
        with warnings.catch_warnings(action="ignore"):
            for line in map(str.strip, lines_of(block)):
                self._line += 1
                if not line:
                    self.account.leave_out([self._line], "blank", "layout")
                elif isinstance(record := self._record(line), dict):
                    numbers.append(self._line)
                    records.append(record)
                else:
                    self.account.leave_out([self._line], "not a whole record", "bad", line)
        return numbers, records

    def _record(self, line: str) -> Any:
        try:
            return _JSON.decode(line)
        except (ValueError, RecursionError):
            if not line.startswith(("{'", "{u'")):
                return None
        self.account.form = "Python literals, one on each line"
        try:
            return ast.literal_eval(line)
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            return None


def _as_text(value: Any) -> str:
    """A list, such as a path of categories, becomes its distinct entries."""
    if isinstance(value, list):
        flat = chain.from_iterable(each if isinstance(each, list) else [each] for each in value)
        value = ", ".join(dict.fromkeys(map(str, flat)))
    text = "" if value is None else str(value)
    if text.isascii() or not _SURROGATES.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
