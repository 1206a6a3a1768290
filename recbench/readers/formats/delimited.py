"""Delimited text. Arrow reads the tidy blocks, and Python the others, by the same rules."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbench.readers.formats.layout import SEPARATORS, Layout
from recbench.readers.formats.table import HEAD_ROWS, Account, Batch, Table, batch_of
from recbench.readers.formats.text import lines_of

_MAX_LINES_IN_A_CELL = 1000
_STAND_IN_SEPARATOR = "\x1f"


class Delimited(Table):
    def __init__(self, source: str, first: bytes, rest: Iterator[bytes], layout: Layout) -> None:
        self.header, self.width = layout.header, layout.width
        self.has_row_names = layout.has_row_names
        self._splitter, self._line = layout.splitter, layout.start
        *above, body = first.split(b"\n", layout.start)
        self._blocks = chain([body] if body else [], rest)
        first_lines = (line.decode() for line in body.split(b"\n", HEAD_ROWS)[:-1])
        self._first_rows = list(filter(any, map(self._splitter.cells, first_lines)))
        rows = ([cell.strip() for cell in row] for row in self._first_rows)
        self.head = [row for row in rows if len(row) == self.width and any(row)]
        self._prose: int | None = None
        # A separator at the end of the header makes no column that rows must have.
        names = self.header or ["?"] * self.width
        self._least_width = max((at + 1 for at, name in enumerate(names) if name), default=1)

        separator = self._splitter.separator
        header = f"header on line {layout.start}" if self.header else "no header"
        form = f"{SEPARATORS.get(separator, separator)}-separated, {header}"
        self.account = Account(source, form, separator=separator)
        self.account.remarks += [f"In {source}, {layout.remark}."] * bool(layout.remark)
        for number, line in enumerate(above[:-1], 1):
            cells = self._splitter.cells(line.decode())
            if len(cells) == self.width and all(cells) and any(c[0].isdigit() for c in cells):
                self.account.leave_out([number], "a row above the header", "bad", line.decode())
            else:
                self.account.leave_out([number], "above the header", "layout")

    def expect_prose(self, place: int) -> None:
        self._prose = place
        # A spreadsheet spreads titles with commas over more columns, and fills up the other rows.
        rests = [list(filter(None, row[place + 1 :])) for row in self._first_rows]
        is_last = not all(rests) and all(map(_goes_on, chain.from_iterable(rests)))
        is_spaced = any(cell.startswith(" ") for row in self._first_rows for cell in row[1:2])
        if is_last and not is_spaced and not self.header and self._splitter.separator == ",":
            self.width = self._least_width = place + 1

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        for block in self._blocks:
            yield self._with_arrow(block, places) or self._line_by_line(block, places)

    def _with_arrow(self, block: bytes, places: Sequence[int]) -> Batch | None:
        """None unless every line is one plain row."""
        separator = self._splitter.separator
        quoted = self._splitter.quoting and b'"' in block
        if len(separator.encode()) > 1:
            if quoted or _STAND_IN_SEPARATOR.encode() in block:
                return None
            block = block.replace(separator.encode(), _STAND_IN_SEPARATOR.encode())
            separator = _STAND_IN_SEPARATOR
        if quoted and not _quotes_are_tidy(block, separator):
            return None
        if separator == " " and re.search(rb"(?:^|[ \n]) | \n|\t", block):
            return None
        names = [str(place) for place in range(self.width)]
        quote = quoted and '"'
        parsing = csv.ParseOptions(delimiter=separator, quote_char=quote, ignore_empty_lines=False)
        wanted = [names[place] for place in sorted(set(places))]
        types = dict.fromkeys(names, pa.string())
        as_text = csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=wanted)
        reading = csv.ReadOptions(column_names=names)
        try:
            table = csv.read_csv(pa.BufferReader(block), reading, parsing, as_text)
        except pa.ArrowInvalid:
            return None
        first, self._line = self._line + 1, self._line + len(table)
        return np.arange(first, self._line + 1), [table[names[place]] for place in places]

    def _line_by_line(self, block: bytes, places: Sequence[int]) -> Batch:
        lines, at = lines_of(block), 0
        numbers, rows = [], []
        while at < len(lines):
            span = self._span(lines, at) if self._splitter.is_open(lines[at]) else 1
            cells = self._splitter.cells("\n".join(lines[at : at + span]))
            if self._prose is not None and not self._fits(cells):
                cells = self._rejoined(cells, self._prose)
            number = self._line + at + 1
            if len(cells) == self.width or self._fits(cells):
                cells += [""] * (self.width - len(cells))
                numbers.append(number)
                rows.append([cells[place] for place in places])
            elif "".join(cells).strip():
                reason = f"{len(cells)} field{'s' * (len(cells) > 1)} in place of {self.width}"
                self.account.leave_out([number], reason, "bad", lines[at])
            else:
                self.account.leave_out([number], "blank", "layout")
            at += span
        self._line += len(lines)
        return batch_of(numbers, rows, len(places))

    def _rejoined(self, cells: list[str], place: int) -> list[str]:
        """Gives the prose at `place` a row's surplus fields, if they can be no other cell's."""
        end = place + 1 + len(cells) - self.width
        pieces, after = cells[place + 1 : end], cells[end:]
        is_clear = not after or (all(map(_goes_on, pieces)) and not any(map(_goes_on, after)))
        if not (pieces and is_clear):
            return cells
        prose = self._splitter.separator.join(filter(None, cells[place:end]))
        return [*cells[:place], prose, *after]

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self._least_width and not "".join(cells[self.width :]).strip()

    def _span(self, lines: list[str], start: int) -> int:
        """How many lines a row with an open quote takes. A stray quote swallows no other row."""
        text, end = lines[start], start + 1
        alone = self._splitter.cells(text)
        while end - start < _MAX_LINES_IN_A_CELL:
            if end == len(lines):
                lines += lines_of(next(self._blocks, b""))
            if end == len(lines) or (self._fits(alone) and self._is_like(lines[end], alone)):
                break
            text += "\n" + lines[end]
            end += 1
            if '"' in lines[end - 1] and not self._splitter.is_open(text):
                if self._fits(self._splitter.cells(text)):
                    return end - start
                break
        if self._fits(alone) and not self.account.remarks:
            where = f"{self.account.source}, line {self._line + start + 1}"
            self.account.remarks.append(f"{where}: a quote that is left open is read as text.")
        return 1

    def _is_like(self, line: str, row: list[str]) -> bool:
        """Prose may hold as many commas as a row, but its pieces look unlike the row's cells."""
        cells = self._splitter.cells(line)
        before_the_quote = takewhile(lambda cell: not cell.lstrip().startswith('"'), row)
        pairs = zip(before_the_quote, cells, strict=False)
        return len(cells) == self.width and all(_shape(a) == _shape(b) for a, b in pairs)


def _goes_on(piece: str) -> bool:
    """Whether this may be what follows a comma in a title, as in 20,000 Leagues."""
    return piece.startswith((" ", "000"))


def _shape(cell: str) -> tuple[bool, bool]:
    return cell.strip()[:1].isdigit(), " " in cell.strip()


def _quotes_are_tidy(block: bytes, separator: str) -> bool:
    end = f"\\x{ord(separator):02x}"
    # A quote within a bare cell is text, unless a backslash may be escaping it.
    quote = '"' if b'\\"' in block else ""
    cell = rf'(?:"(?:[^"\n]|"")*"| *[^" {end}\n][^{quote}{end}\n]*| *)'
    pattern = rf"\A(?:{cell}[{end}\n])*\z"
    return bool(pc.match_substring_regex(pa.array([block], pa.binary()), pattern)[0].as_py())
