"""Fitting any table on two-column pages.

A cell holds one line. Small print and long names go on in the rows below. Columns that are too many
go into a further panel, and lines that are too many into a further float. Sizes are in points.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, product, zip_longest
from math import ceil, inf
from typing import NamedTuple

from recbench.reporting.blocks import Cell, Table
from recbench.reporting.formatting import HOLM_MARK, HOLM_MARK_BELOW
from recbench.reporting.latex_text import settable, width, wrapped

# The page of the class article. Those of acmart and IEEEtran are larger.
_PAGE_WIDTH, _COLUMN_WIDTH, _PAGE_HEIGHT = 469, 229, 550
FONT_SIZE, ROW_HEIGHT = 8, 9.5
_CAPTION_SIZE, _CAPTION_LINE = 10, 12
_AROUND_A_CAPTION, _AROUND_A_PANEL, _RULE, _BETWEEN_ENTRIES = 20, 24, 6, 3
_LEAST_PADDING, _USUAL_PADDING = 2.5, 6
_LONGEST_WORD = 100
# The room for the first column and for any other. Text is wrapped only to save a panel.
_ROOMS = ((inf, inf), (150, 150), (100, 100), (60, 100))


class Line(NamedTuple):
    """What one cell of the LaTeX table holds. Its text is `settable`."""

    text: str = ""
    is_strong: bool = False
    is_small: bool = False

    @property
    def unmarked(self) -> str:
        """A mark at its end hangs outside the column, so that the digits stay aligned."""
        is_marked = self.text.endswith((HOLM_MARK, HOLM_MARK_BELOW))
        return self.text[:-1] if is_marked else self.text


Rows = list[tuple[Line, ...]]


class Entry(NamedTuple):
    """Rows that stay together, and the heading of their group."""

    group: str
    rows: Rows


@dataclass(frozen=True)
class Panel:
    """One tabular."""

    sides: str
    spans: list[tuple[str, int]]
    headings: Rows
    entries: list[Entry]
    widths: list[float]

    def fits(self, across: float) -> bool:
        return sum(self.widths) + 2 * _LEAST_PADDING * len(self.widths) <= across

    @property
    def padding(self) -> float:
        """On either side of each column."""
        across = _COLUMN_WIDTH if self.fits(_COLUMN_WIDTH) else _PAGE_WIDTH
        return min(_USUAL_PADDING, (across - sum(self.widths)) / (2 * len(self.widths)))

    @property
    def width(self) -> float:
        return sum(self.widths) + 2 * self.padding * len(self.widths)

    @property
    def is_spaced(self) -> bool:
        """Entries of several rows need space between them."""
        return any(len(entry.rows) > 1 for entry in self.entries)

    @property
    def span_rows(self) -> list[tuple[str, ...]]:
        ends = pairwise([0, *accumulate(columns for _, columns in self.spans)])
        rooms = (sum(self.widths[start:end]) for start, end in ends)
        texts = (wrapped(text, room, 0) for (text, _), room in zip(self.spans, rooms, strict=True))
        return list(zip_longest(*texts, fillvalue=""))

    def heading_of(self, group: str) -> list[str]:
        """A heading wider than the panel would push its last column away from the others."""
        room = max(self.width, _COLUMN_WIDTH) - 2 * self.padding
        return wrapped(group, room, 0, is_strong=True) if group.strip() else []

    @property
    def height(self) -> float:
        groups = dict.fromkeys(entry.group for entry in self.entries)
        rows = len(self.span_rows) + len(self.headings) + sum(len(e.rows) for e in self.entries)
        rows += sum(len(self.heading_of(group)) for group in groups)
        gaps = _BETWEEN_ENTRIES * self.is_spaced * (len(self.entries) - len(groups))
        return _AROUND_A_PANEL + ROW_HEIGHT * rows + gaps + _RULE * (len(groups) + bool(self.spans))


def fitted(table: Table, caption: str, note: str) -> tuple[list[list[Panel]], bool]:
    """The panels of each float, and whether it needs both columns of the page."""
    panels = _panels(table)
    is_narrow = len(panels) == 1 and panels[0].fits(_COLUMN_WIDTH)
    if is_narrow and panels[0].height <= _room(caption, note, _COLUMN_WIDTH):
        return [panels], False
    room, floats = _room(caption, note, _PAGE_WIDTH), [list[Panel]()]
    for part in (part for panel in panels for part in _parts(panel, room)):
        if floats[-1] and sum(each.height for each in [*floats[-1], part]) > room:
            floats.append([])
        floats[-1].append(part)
    return floats, True


def _room(caption: str, note: str, across: float) -> float:
    """The height that a float leaves for its panels."""

    def lines(text: str, size: float) -> int:
        # A tenth more, for the ends of lines that stay empty.
        return ceil(1.1 * width(settable(text)) * size / FONT_SIZE / across)

    used = _CAPTION_LINE * lines(f"Table 10: {caption}", _CAPTION_SIZE)
    return _PAGE_HEIGHT - _AROUND_A_CAPTION - used - ROW_HEIGHT * lines(note, FONT_SIZE)


def _parts(panel: Panel, room: float) -> Iterator[Panel]:
    """A group that does not fit below the others starts a new part, and is cut only if it must."""
    entries = panel.entries
    while entries:
        end = 1
        while end < len(entries) and replace(panel, entries=entries[: end + 1]).height <= room:
            end += 1
        groups = [entry.group for entry in entries]
        if end < len(entries) and groups[end] != groups[0]:
            end = groups.index(groups[end])
        yield replace(panel, entries=entries[:end])
        entries = entries[end:]


def _panels(table: Table) -> list[Panel]:
    """As few as fit the page, each with the columns that name the lines."""
    count, names = len(table.sides), min(len(table.align), len(table.sides))
    ends = sorted({names, *accumulate(columns for _, columns in table.spans)})
    singles = [[column] for column in range(names, count)] or [[]]
    spanned = [[*range(start, end)] for start, end in pairwise(ends)]
    panels: list[Panel] = []
    # The columns of a span part only if they are too wide by themselves.
    for blocks in (spanned, singles):
        for parts, rooms in product(range(1, len(blocks) + 1), _ROOMS):
            cuts = pairwise(ceil(len(blocks) * at / parts) for at in range(parts + 1))
            chosen = ([column for block in blocks[a:b] for column in block] for a, b in cuts)
            panels = [_panel(table, [*range(names), *own], names, rooms) for own in chosen]
            if all(panel.fits(_PAGE_WIDTH) for panel in panels):
                return [panel for panel in panels if panel.entries]
    return panels


def _panel(table: Table, columns: list[int], names: int, rooms: tuple[float, float]) -> Panel:
    def rows_of(lines: Sequence[Sequence[Cell]]) -> Rows:
        """The name runs down beside all the lines."""
        others = (zip_longest(*(_lines(c, rooms[1]) for c in line[1:])) for line in lines)
        body = [row for own in others for row in own]
        pairs = zip_longest(_lines(lines[0][0], rooms[0]), body, fillvalue=None)
        blank = [None] * (len(columns) - 1)
        return [tuple(each or Line() for each in (name, *(row or blank))) for name, row in pairs]

    entries = []
    for group, lines in table.cells.items():
        starts = [at for at, line in enumerate(lines) if not at or line[0].text]
        for start, end in pairwise([*starts, len(lines)]):
            own = [
                [line[at] if at < len(line) else Cell() for at in columns]
                for line in lines[start:end]
            ]
            # One with nothing in this panel stands in another.
            if len(columns) == len(table.sides) or any(
                c.text for line in own for c in line[names:]
            ):
                entries.append(Entry(group, rows_of(own)))
    headings = rows_of([[Cell(table.headings[at]) for at in columns]]) if table.headings else []
    rows = [*headings, *(row for entry in entries for row in entry.rows)]
    widths = [
        max((width(row[at].unmarked, row[at].is_strong) for row in rows), default=0)
        for at in range(len(columns))
    ]
    owners = [at for at, (_, covered) in enumerate(table.spans) for _ in range(covered)]
    kept = [owners[at] for at in columns] if owners else []
    spans = [(table.spans[at][0], kept.count(at)) for at in dict.fromkeys(kept)]
    return Panel("".join(table.sides[at] for at in columns), spans, headings, entries, widths)


def _lines(cell: Cell, room: float) -> list[Line]:
    texts = wrapped(cell.text, room, _LONGEST_WORD, cell.is_strong)
    small = (text for line in cell.below for text in wrapped(line, room, _LONGEST_WORD))
    return [*(Line(t, cell.is_strong) for t in texts), *(Line(t, is_small=True) for t in small)]
