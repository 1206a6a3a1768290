"""Blocks in a terminal."""

import io

import rich.table
import rich.text
from rich import box
from rich.console import Console, JustifyMethod

from recbench.reporting.blocks import Cell, KeyValues, Section, Table, Text, shown
from recbench.reporting.formatting import printable

_STYLES = {"strong": "bold", "aside": "dim"}
_SIDES: dict[str, JustifyMethod] = {"l": "left", "r": "right"}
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
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, show_header=bool(block.headings), padding=0
    )
    for side, heading in zip(block.sides, block.headings or [""] * len(block.sides), strict=True):
        table.add_column(_literal(heading), justify=_SIDES[side], no_wrap=True)
    for heading, lines in block.cells.items():
        if heading:
            table.add_row(_literal(heading, "bold"))
        for name, *cells in lines:
            table.add_row(_cell(name, " " * bool(heading)), *map(_cell, cells))
    # A narrow window may wrap the lines, but must never cut a number short.
    table.width = console.measure(table, options=console.options.update_width(1000)).maximum
    console.print(table, crop=False, width=table.width)
    if block.caption:
        _print_text(Text(block.caption, "aside"), console)


def _cell(cell: Cell, indent: str = "") -> rich.text.Text:
    lines = [_literal(indent + cell.text, "bold" if cell.is_strong else "")]
    return rich.text.Text("\n").join(lines + [_literal(indent + s, "dim") for s in cell.below])


def _literal(text: str, style: str = "") -> rich.text.Text:
    """Neither rich's markup nor a terminal's escape codes take effect."""
    return rich.text.Text(printable(text), style)
