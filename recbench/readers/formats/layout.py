"""Finding the separator and the header of delimited text, and cutting a line into cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from recbench.readers.options import ReadingOptions

# Where several fit, the first wins: titles and decimals hold commas, and dates hold spaces.
SEPARATORS = {"::": "::", "\t": "tab", ";": "semicolon", "|": "|", ",": "comma", " ": "space"}
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
_HEADER_WITHIN = 50

CountNames = Callable[[Sequence[str]], int]
"""How many of the wanted columns these cells name."""


@dataclass(frozen=True)
class Splitter:
    separator: str
    quoting: bool

    def cells(self, line: str) -> list[str]:
        """A cell counts as quoted only if the quotes wrap all of it. Other quotes are text."""
        spaced = self.separator == " "
        if not (self.quoting and '"' in line):
            return line.split() if spaced else line.split(self.separator)
        cells = []
        for quoted, plain, separator in self._cell.findall(line.strip() if spaced else line):
            cells.append(plain or quoted.replace('""', '"'))
            if not separator:
                break
        return cells

    def is_open(self, line: str) -> bool:
        """Whether the line ends inside a quoted cell."""
        return self.quoting and '"' in line and bool(self._open.match(line))

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        end = " +" if self.separator == " " else re.escape(self.separator)
        return re.compile(rf'(?: *"((?:[^"]++|"")*+)" *?|(.*?))({end}|\Z)', re.DOTALL)

    @cached_property
    def _open(self) -> re.Pattern[str]:
        end, inside = re.escape(self.separator), '(?:[^"]++|"")*+'
        closed = rf'(?> *"{inside}" *?{end}|(?! *"{inside}(?:" *)?\Z).*?{end})'
        return re.compile(rf'{closed}*+ *"{inside}\Z', re.DOTALL)


@dataclass(frozen=True)
class Layout:
    splitter: Splitter
    header: list[str]
    start: int
    """How many lines come before the data."""
    width: int


def find_layout(lines: list[str], named: CountNames, options: ReadingOptions) -> Layout | None:
    """None if the lines hold no separator."""
    given, has_header = options.separator, options.header
    separators = [_SPELLED_OUT.get(given, given)] if given else SEPARATORS
    splitters = [Splitter(separator, options.quoting) for separator in separators]
    if has_header is not False and (known := _find_header(lines, splitters, named)):
        return known
    filled = [line for line in lines if line.strip()]
    widths = {splitter: _commonest_width(filled, splitter) for splitter in splitters}
    # A few odd lines must not hand the choice to a separator that stands inside the cells.
    splitter = max(splitters, key=lambda each: min(widths[each][1], 0.8 * len(filled)))
    if (width := widths[splitter][0]) < 2:
        return None
    rows = [(at, cells) for at, cells in enumerate(map(splitter.cells, lines)) if _any(cells)]
    rows = [(at, cells) for at, cells in rows if len(cells) == width]
    if rows and has_header is None:
        at, first = rows[0]
        # pandas numbers the columns that have no names, and leaves its index's cell empty.
        numbers = [cell.strip() for cell in first[not first[0] :]]
        if len(first) > 2 and numbers == list(map(str, range(len(numbers)))):
            return Layout(splitter, [], at + 1, width)
        has_header = _looks_like_names(first, [row for _, row in rows[1:]], named)
    if rows and has_header:
        return Layout(splitter, [cell.strip() for cell in rows[0][1]], rows[0][0] + 1, width)
    return Layout(splitter, [], 0, width)


def _find_header(lines: list[str], splitters: list[Splitter], named: CountNames) -> Layout | None:
    for at, line in enumerate(lines[:_HEADER_WITHIN]):
        for splitter in splitters:
            cells = [cell.strip() for cell in splitter.cells(line)]
            if named(cells) < 2:
                continue
            # A title such as "User item ratings" names columns too, but rows do not follow it.
            below = [row for row in map(splitter.cells, lines[at + 1 :]) if _any(row)]
            alike = sum(len(row) == len(cells) for row in below)
            is_title = splitter.separator == " " and alike < len(below) / 2
            if not is_title and not any(named(row) >= 2 for row in below[:1]):
                return Layout(splitter, cells, at + 1, len(cells))
    return None


def _commonest_width(lines: Sequence[str], splitter: Splitter) -> tuple[int, int]:
    """The width, and how many lines have it."""
    widths = Counter(len(splitter.cells(line)) for line in lines)
    del widths[1]
    return widths.most_common(1)[0] if widths else (1, 0)


def _looks_like_names(first: list[str], others: list[list[str]], named: CountNames) -> bool:
    """No cell is a number, and one stands above numbers or is a usual name that never recurs."""
    if any(map(_is_numeric, first)):
        return False
    columns = ([row[place] for row in others] for place in range(len(first)))
    return any(
        sum(map(_is_numeric, below)) > 0.9 * len(below) or (named([cell]) and cell not in below)
        for cell, below in zip(first, columns, strict=True)
    )


def _is_numeric(cell: str) -> bool:
    return cell.strip()[:1].isdigit()


def _any(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)
