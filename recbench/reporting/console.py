"""Blocks in a terminal."""

import io
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, zip_longest

import rich.text
from rich.console import Console

from recbench.reporting.blocks import Cell, KeyValues, Section, Table, Text, shown
from recbench.reporting.figures.canvas import shortened
from recbench.reporting.formatting import printable

_STYLES = {"strong": "bold", "aside": "dim"}
_PAGE_WIDTH, _LONGEST_HEADING = 80, 36
_KEY_WIDTH = 12


def to_terminal(view: Section, console: Console) -> None:
    """Print a view, but for its figures."""
    if (section := shown(view)).blocks:
        _print_section(section, console)


def to_text(view: Section) -> str:
    to_terminal(view, Console(file=(text := io.StringIO()), width=100, force_jupyter=False))
    return text.getvalue().strip("\n")


def _print_section(section: Section, console: Console) -> None:
    # An unnamed section that opens with another shares its blank line.
    if section.heading or not isinstance(section.blocks[0], Section):
        console.print()
    if section.heading:
        console.print(_literal(section.heading, "bold"), soft_wrap=True)
    for at, block in enumerate(section.blocks):
        match block:
            case Section():
                _print_section(block, console)
            case Text():
                _print_text(block, console)
            case KeyValues():
                _print_pairs(block, console)
            case Table():
                title = "" if block.title == section.heading else block.title
                if title or (at and block.headings):
                    console.print()
                if title:
                    console.print(_literal(title), soft_wrap=True)
                _print_table(block, console)


def _print_text(block: Text, console: Console) -> None:
    text = _literal("- " * (block.style == "item") + block.text, _STYLES.get(block.style, ""))
    # In a file, a sentence stays on one line, where it can be searched for.
    is_whole = block.style == "code" or not (console.is_terminal or block.style == "aside")
    console.print(text, soft_wrap=is_whole)


def _print_pairs(block: KeyValues, console: Console) -> None:
    """Lines are left whole, so that paths and links can be clicked and copied."""
    width = max(_KEY_WIDTH, *(len(key) + 1 for key, _ in block.lines))
    for key, value in block.lines:
        text = value if isinstance(value, str) else "".join(span.text for span in value)
        console.print(_literal(key.ljust(width), "dim"), _literal(text), sep="", soft_wrap=True)


def _print_table(block: Table, console: Console) -> None:
    """A narrow window may wrap the lines, but must never cut a number short."""
    headings = [_literal(shortened(own, _LONGEST_HEADING), "bold") for own in block.headings]
    groups = {
        heading: [line for cells in lines for line in _lines(cells, " " * bool(heading))]
        for heading, lines in block.cells.items()
    }
    lines = [headings, *chain(*groups.values())]
    widths = [max(cell.cell_len for cell in own if cell is not None) for own in zip_longest(*lines)]
    excess = sum(widths) + len(widths) - 1 - max(console.width, _PAGE_WIDTH)
    if 0 < excess <= widths[0] - len("unseen "):
        widths[0] -= excess

    def show(line: rich.text.Text) -> None:
        line.rstrip()
        console.print(line, soft_wrap=True)

    def show_cells(cells: list[rich.text.Text]) -> None:
        if cells[0].cell_len > widths[0]:
            show(cells[0])
            cells = [_literal(""), *cells[1:]]
        for cell, side, width in zip(cells, block.sides, widths, strict=False):
            (cell.pad_right if side == "l" else cell.pad_left)(width - cell.cell_len)
        show(rich.text.Text(" ").join(cells))

    rule = "-" if console.options.ascii_only else "─"
    if above := _names_above(block.spans, widths, rule):
        show(_literal(above, "bold"))
    if headings:
        show_cells(headings)
        show(_literal(rule * (sum(widths) + len(widths) - 1)))
    for heading, own in groups.items():
        if heading:
            show(_literal(heading, "bold"))
        for cells in own:
            show_cells(cells)
    if block.caption:
        _print_text(Text(block.caption, "aside"), console)


def _lines(cells: list[Cell], indent: str) -> Iterator[list[rich.text.Text]]:
    """A line of a table, and those of its small print."""
    stacks = [
        [_literal(c.text, "bold" if c.is_strong else ""), *(_literal(s, "dim") for s in c.below)]
        for c in cells
    ]
    split = ([line for text in own for line in text.split(allow_blank=True)] for own in stacks)
    for name, *others in zip_longest(*split, fillvalue=_literal("")):
        yield [_literal(indent) + name, *(cell.copy() for cell in others)]


def _names_above(spans: Sequence[tuple[str, int]], widths: list[int], rule: str) -> str:
    """If a name is too long for its columns, the last runs on to the right, and any other left."""
    ends = [0, *accumulate(width + 1 for width in widths)]
    lasts = accumulate(count for _, count in spans)
    runs = [(name, range(at - n, at)) for (name, n), at in zip(spans, lasts, strict=True) if name]
    line = ""
    for name, columns in runs:
        start, end = ends[columns[0]], ends[columns[-1] + 1] - 1
        if columns is runs[-1][1]:
            text = shortened(name, max(_PAGE_WIDTH, ends[-1] - 1) - start)
            if columns[1:] and len(text) + len("   ") < end - start:
                text = f" {text} ".center(end - start, rule)
            text = text.center(end - start) if columns[1:] else text.rjust(end - start)
            line = line.ljust(start) + text
        else:
            line += shortened(name, end - len(line) - bool(line)).rjust(end - len(line))
    return line


def _literal(text: str, style: str = "") -> rich.text.Text:
    """Neither rich's markup nor a terminal's escape codes take effect."""
    return rich.text.Text(printable(text), style)
