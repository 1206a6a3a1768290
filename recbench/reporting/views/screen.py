"""A screen's table and verdict, for a terminal."""

from rich.console import Console

from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting.terminal import print_lines, print_pairs
from recbench.reporting.wording import FEW_USERS_MARK, UNDEFINED, level, named, with_interval
from recbench.screening.finding import Finding
from recbench.screening.measuring import SliceScore

_HEADINGS = ["", "rows", "+/-", "score", "95% interval", "less all rows"]


def print_finding(finding: Finding, console: Console) -> None:
    settings, options, counts = finding.experiment.settings, finding.options, finding.counts
    rate = f"at most {100 * options.false_positives:g}% false positives"
    console.print(f"\nScreen of {settings.model.name} on {settings.dataset.name}", style="bold")
    set_up = {
        "Backbone": settings.backbone.name,
        "Rows": f"{counts['scored']:,} {settings.score_on}; {counts['known']:,} known non-members",
        "Detector": f"{options.detector} on the {options.template} template, {rate}",
    }
    print_pairs(set_up, console)
    console.print()
    lines = [_line(result) for result in finding.results]
    print_lines([_HEADINGS, *lines], console, names=2)
    if finding.flags:
        console.print("Known non-members set the threshold, and are never flagged.", style="dim")
    if any(cell.endswith(FEW_USERS_MARK) for line in lines for cell in line):
        few = f"{FEW_USERS_MARK} Rests on under {ENOUGH_USERS} users: may be too narrow."
        console.print(few, style="dim")
    console.print(f"\n{finding.verdict}\n", style="bold", soft_wrap=not console.is_terminal)
    for note in finding.notes:
        console.print(note, style="dim")


def _line(result: SliceScore) -> list[str]:
    metric, is_all, interval = result.metric, result.slice == "all", UNDEFINED
    if result.ci:
        interval = " to ".join(level(end, metric) for end in result.ci)
        interval += FEW_USERS_MARK * (result.interval_users < ENOUGH_USERS)
    return [
        named(metric) if is_all else "",
        result.slice,
        f"{result.positives}/{result.negatives}",
        level(result.score, metric),
        interval,
        "" if is_all else with_interval(result.delta, result.delta_ci, metric),
    ]
