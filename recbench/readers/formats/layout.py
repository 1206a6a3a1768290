"""Finding the separator and the header of delimited text, and cutting a line into cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from recbench.readers.options import ReadingOptions

# Where several fit, the first wins: titles and decimals hold commas, and dates hold spaces.
SEPARATORS = {"::": "::", "\t": "tab", ";": "semicolon", "|": "|", ",": "comma", " ": "space"}
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
HEADER_WITHIN = 50
_DOUBLED, _ESCAPED = '(?:[^"]++|"")*+', r'(?:[^"\\]++|\\.)*+'
_ESCAPE = re.compile(r'\\(["\\])')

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
        cells, has_escapes = [], self._has_escapes(line)
        cell = self._escaped_cell if has_escapes else self._cell
        for quoted, plain, separator in cell.findall(line.strip() if spaced else line):
            if has_escapes:
                cells.append(_ESCAPE.sub(r"\1", plain or quoted))
            else:
                cells.append(plain or quoted.replace('""', '"'))
            if not separator:
                break
        return cells

    def is_open(self, line: str) -> bool:
        """Whether the line ends inside a quoted cell."""
        is_open = self.quoting and '"' in line and bool(self._open.match(line))
        return is_open and not self._has_escapes(line)

    def _has_escapes(self, line: str) -> bool:
        """Whether its quotes make sense only if a backslash escapes them, as MySQL's and R's do."""
        if '\\"' not in line:
            return False
        doubled, escaped = self._tidy_lines
        return not doubled.fullmatch(line) and bool(escaped.fullmatch(line))

    @cached_property
    def _end(self) -> str:
        return " +" if self.separator == " " else re.escape(self.separator)

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        return re.compile(rf'(?: *"({_DOUBLED})" *?|(.*?))({self._end}|\Z)', re.DOTALL)

    @cached_property
    def _escaped_cell(self) -> re.Pattern[str]:
        return re.compile(rf'(?: *"({_ESCAPED})" *?|(.*?))({self._end}|\Z)', re.DOTALL)

    @cached_property
    def _tidy_lines(self) -> list[re.Pattern[str]]:
        end = self._end
        forms = [(_DOUBLED, '[^"]'), (_ESCAPED, r'\\["\\]|[^"]')]
        cells = (rf' *"{inside}" *?|(?:(?!{end})(?:{bare}))*+' for inside, bare in forms)
        return [re.compile(rf"(?>(?:{cell})(?:{end}|\Z))*+", re.DOTALL) for cell in cells]

    @cached_property
    def _open(self) -> re.Pattern[str]:
        end, inside = re.escape(self.separator), _DOUBLED
        closed = rf'(?> *"{inside}" *?{end}|(?! *"{inside}(?:" *)?\Z).*?{end})'
        return re.compile(rf'{closed}*+ *"{inside}\Z', re.DOTALL)


@dataclass(frozen=True)
class Layout:
    splitter: Splitter
    header: list[str]
    start: int
    """How many lines come before the data."""
    width: int
    remark: str = ""
    has_row_names: bool = False

    def share_fitting(self, lines: list[str]) -> float:
        rows = [row for row in map(self.splitter.cells, lines[self.start :]) if _any(row)]
        fitting = (len(row) >= self.width and not _any(row[self.width :]) for row in rows)
        return sum(fitting) / len(rows) if rows else 1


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
    if rows and has_header is not False and not any(map(_is_numeric, rows[0][1])):
        is_quoted = lines[rows[0][0]].startswith('"')
        if is_quoted and (layout := _with_row_names(lines, rows[0][0], splitter)):
            return layout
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
    for at, line in enumerate(lines[:HEADER_WITHIN]):
        for splitter in splitters:
            cells = [cell.strip() for cell in splitter.cells(line)]
            if named(cells) < 2:
                continue
            if layout := _with_row_names(lines, at, splitter):
                return layout
            # A title such as "User item ratings" names columns too, but rows do not follow it.
            below = [row for row in map(splitter.cells, lines[at + 1 :]) if _any(row)]
            alike = sum(len(row) == len(cells) for row in below)
            is_title = splitter.separator == " " and alike < len(below) / 2
            if not is_title and not any(named(row) >= 2 for row in below[:1]):
                return Layout(splitter, cells, at + 1, len(cells))
    return None


def _with_row_names(lines: list[str], at: int, splitter: Splitter) -> Layout | None:
    """R's write.table starts each row with its name, and has no cell for that in the header."""
    header = [cell.strip() for cell in splitter.cells(lines[at])]
    below = [line for line in lines[at + 1 :] if _any(splitter.cells(line))]
    rows = [row for row in map(splitter.cells, below) if len(row) == len(header) + 1]
    names = [row[0].strip() for row in rows]
    is_wider = len(rows) > 0.9 * len(below) and _any([row[-1] for row in rows])
    is_quoted = all(line.startswith('"') for line in [lines[at], *below[:1]])
    if not is_wider or len(set(names)) < len(names) or not (is_quoted or "".join(names).isdigit()):
        return None
    is_sure = is_quoted or (len(names) > 2 and names == [str(n + 1) for n in range(len(names))])
    remark = "each row has a field more than the header, so its first is taken for a row name"
    return Layout(splitter, ["", *header], at + 1, len(header) + 1, remark * (not is_sure), True)


def _commonest_width(lines: Sequence[str], splitter: Splitter) -> tuple[int, int]:
    """The width, and how many lines have it."""
    rows = list(map(splitter.cells, lines))
    found = _commonest(map(len, rows))
    if splitter.separator != "," or found[1] >= 0.8 * len(rows):
        return found
    # A comma that a space follows may belong to a title.
    without = _commonest(sum(not cell.startswith(" ") for cell in row) for row in rows)
    return max(found, without, key=lambda own: own[1])


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    counts = Counter(width for width in widths if width > 1)
    return counts.most_common(1)[0] if counts else (1, 0)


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
