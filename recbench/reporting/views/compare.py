"""Two arms side by side: the words and the table of `recbench compare`."""

from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from recbench.metrics.results import ENOUGH_USERS, Comparison
from recbench.reporting import wording
from recbench.reporting.terminal import print_pairs, print_table
from recbench.reporting.wording import level, named, signed

_SHOWN = ("auc", "uauc", "hr", "ndcg")
_COLUMNS = ("classes", "users", "clean", "dirty", "delta", "relative", "interval")


@dataclass(frozen=True)
class Contrast:
    sides: dict[str, dict[str, Any]]
    task: str
    headline: str
    """The metric that the verdict is about."""
    comparison: Comparison
    """With A in the place of the clean arm, and B in that of the dirty one."""
    notes: list[str]
    draws: int
    seed: int


def verdict(contrast: Contrast) -> str:
    """It claims a difference only where the interval excludes zero."""
    metric = contrast.headline
    result = contrast.comparison.result(metric, "all")
    if result.delta is None:
        return f"{named(metric)} is undefined on these rows."
    levels = f"B scores {named(metric)} {level(result.dirty, metric)}"
    levels += f" and A {level(result.clean, metric)}"
    change = signed(result.delta, metric)
    if result.ci is None:
        return f"{levels} ({change}); there are too few users for an interval."
    low, high = result.ci
    finding = "B is higher" if low > 0 else "B is lower" if high < 0 else "no clear difference"
    interval = f"95% interval {signed(low, metric)} to {signed(high, metric)}"
    if result.interval_users < ENOUGH_USERS:
        interval += f", on only {result.interval_users} users"
    scope = "This holds for these two trained models; other seeds may differ."
    return f"{levels}: {finding} ({change}, {interval}). {scope}"


def print_contrast(contrast: Contrast, console: Console) -> None:
    console.print()
    print_pairs({name.upper(): _described(side) for name, side in contrast.sides.items()}, console)
    console.print()
    lines = _lines(contrast)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table.add_column("", no_wrap=True)
    classes = "targets" if contrast.task == "topn" else "+/-"
    for heading in (classes, "users", "A", "B", "B−A", "Δ%", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    for line in lines:
        label = line.metric if line.rows == "all" else f" {line.rows}"
        table.add_row(label, *(getattr(line, column) for column in _COLUMNS))
    print_table(table, console)
    for explanation in wording.explain_marks(lines):
        console.print(explanation, style="dim")
    console.print(f"\n{verdict(contrast)}\n", style="bold", soft_wrap=not console.is_terminal)
    for note in contrast.notes:
        console.print(note, style="dim")


def _lines(contrast: Contrast) -> list[wording.Line]:
    results, effects = contrast.comparison.results, contrast.comparison.exposure_effects
    # Slices give each metric four lines, so only the longest list is shown then.
    length = contrast.headline.partition("@")[2] if effects else None
    lines = []
    for metric in dict.fromkeys(result.metric for result in results):
        kind, _, k = metric.partition("@")
        if kind in _SHOWN and length in (None, k):
            lines += [wording.result_line(each) for each in results if each.metric == metric]
            lines += [wording.effect_line(each) for each in effects if each.metric == metric]
    return lines


def _described(side: dict[str, Any]) -> str:
    leak = side["leak"] and f"leak {side['leak']} through {side['channel']}"
    seed = None if side["seed"] is None else f"seed {side['seed']}"
    facts = ", ".join(filter(None, [side["model"], side["arm"], leak, seed]))
    return f"{facts} ({side['source']})" if facts else side["source"]
