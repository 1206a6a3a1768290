"""A report's main tables and its verdict, for a terminal."""

from rich.console import Console

from recbench.findings.api import Report
from recbench.findings.effects import Effect
from recbench.findings.verdict import notes
from recbench.report.terminal import print_lines
from recbench.report.wording import FEW_USERS_MARK, UNDEFINED, level, named, signed


def print_report(report: Report, console: Console) -> None:
    analysis = report._analysis
    console.print(f"\n{report.title}\n", style="bold")
    lines, setting, condition = [["", "rows", "clean", "dirty", "Δ", "95% interval"]], None, None
    for effect in analysis.headlines:
        if (effect.condition.setting, effect.metric) != setting:
            setting = effect.condition.setting, effect.metric
            lines.append([f"{setting[0]}: {named(effect.metric)}"])
        name = "" if effect.condition is condition else f"  {effect.condition.model}"
        condition = effect.condition
        lines.append([name, effect.slice, *_figures(effect)])
    print_lines(lines, console, names=2)
    console.print()
    for sentence in report.verdict:
        console.print(sentence, style="bold", soft_wrap=not console.is_terminal)
    console.print()
    for note in notes(analysis):
        console.print(note, style="dim")


def _figures(effect: Effect) -> list[str]:
    metric, delta = effect.metric, effect.delta
    levels = ["" if each is None else level(each, metric) for each in (effect.clean, effect.dirty)]
    interval = " to ".join(signed(end, metric) for end in delta.ci) if delta.ci else UNDEFINED
    return [*levels, signed(delta.value, metric), interval + FEW_USERS_MARK * effect.is_small]
