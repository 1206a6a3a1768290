# SHIM: use blocks and recbench.reporting.console.to_terminal
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def print_lines(lines: Sequence[Sequence[str]], console: Console, names: int = 1) -> None:
    """A table whose first line is its headings, and whose first columns hold `names`."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    for place, heading in enumerate(lines[0]):
        table.add_column(heading, justify="left" if place < names else "right", no_wrap=True)
    for line in lines[1:]:
        table.add_row(*line)
    print_table(table, console)


def print_table(table: Table, console: Console) -> None:
    """A narrow window may wrap the lines, but must never cut a number short."""
    needed = console.measure(table, options=console.options.update_width(1000)).maximum
    table.width = needed
    console.print(table, crop=False, width=needed)


def print_pairs(pairs: dict[str, str], console: Console) -> None:
    """Lines are left whole, so that paths and links can be clicked and copied."""
    for name, text in pairs.items():
        console.print(f"{name:<12}", style="dim", end="")
        console.print(text, soft_wrap=True)
