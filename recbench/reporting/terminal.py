"""The results as a compact table for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from recbench.reporting import wording
from recbench.reporting.views.summary import Summary


def print_summary(summary: Summary, console: Console) -> None:
    console.print(f"\n{wording.title(summary)}", style="bold")
    print_pairs(wording.set_up(summary), console)
    console.print()
    print_table(_table(summary), console)
    for explanation in wording.legend(summary):
        console.print(explanation, style="dim")
    if mitigations := wording.mitigation_table(summary):
        console.print()
        print_lines(mitigations, console)
    console.print(
        f"\n{wording.verdict(summary)}\n", style="bold", soft_wrap=not console.is_terminal
    )
    for note in summary.notes:
        console.print(note, style="dim")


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


def _table(summary: Summary) -> Table:
    columns = {
        "classes": "targets" if summary.ranks else "+/-",
        "users": "users",
        "baseline": summary.settings.baseline or "",
        "clean": "clean",
    }
    if summary.leak:
        columns |= {"dirty": "dirty", "delta": "Δ", "relative": "Δ%", "interval": "95% interval"}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    lines = wording.table(summary)
    has_slices = any(line.rows != "all" for line in lines)
    table.add_column("rows" if has_slices else "", no_wrap=True)
    for heading in columns.values():
        table.add_column(heading, justify="right", no_wrap=True)
    for line in lines:
        if has_slices and line.rows == "all":
            table.add_row(line.metric, style="bold")
        label = f" {line.rows}" if has_slices else line.metric
        table.add_row(label, *(getattr(line, column) for column in columns))
    return table
