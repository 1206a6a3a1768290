"""A report's main tables and its verdict, for a terminal."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import Console

from recbench.analysis.accuracy import headlines_by_setting
from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import Effect
from recbench.reporting.api import Report
from recbench.reporting.shares import between, percent, span
from recbench.reporting.terminal import print_lines
from recbench.reporting.views.study.notes import notes
from recbench.reporting.views.study.verdict import points
from recbench.reporting.wording import FEW_USERS_MARK, UNDEFINED, level, named, signed


def print_report(report: Report, console: Console) -> None:
    analysis = report._analysis
    console.print(f"\n{report.title}", style="bold")
    for (setting, metric), own in groupby(analysis.headlines, _heading):
        lines = [["", "rows", "clean", "dirty", "Δ", "95% interval"]]
        for effect in own:
            name = effect.condition.model if effect.slice == "all" else ""
            lines.append([name, effect.slice, *_figures(effect)])
        console.print(f"\n{setting}: {named(metric)}", soft_wrap=True)
        print_lines(lines, console, names=2)
    for heading, lines in (*_coverage(analysis), *_accuracy(analysis)):
        console.print(f"\n{heading}", soft_wrap=True)
        print_lines(lines, console, names=len(lines[0]) - 3)
    console.print()
    for about, sentences in points(analysis):
        console.print(about or sentences[0], style="bold", soft_wrap=True)
        for sentence in sentences if about else ():
            console.print(f"- {sentence}", soft_wrap=not console.is_terminal)
    console.print()
    for note in notes(analysis):
        console.print(note, style="dim")


def _coverage(analysis: Analysis) -> Iterator[tuple[str, list[list[str]]]]:
    for setting, audits in analysis.audits.items():
        lines = [["", "probe", "coverage", "95% interval", "chance"]]
        for audit in audits:
            for place, result in enumerate(audit.main("results", match="exact")):
                figures = percent(result["coverage"]), span(result["ci"]), percent(result["chance"])
                lines.append(["" if place else audit.name, result["probe"], *figures])
        yield f"{setting}: exact coverage", lines


def _accuracy(analysis: Analysis) -> Iterator[tuple[str, list[list[str]]]]:
    for setting, scores in headlines_by_setting(analysis.accuracy).items():
        metric, lines = scores[0].metric, [["", "score", "95% interval", "baseline"]]
        for own in scores:
            figures = level(own.value, metric), between(own.ci, metric), level(own.baseline, metric)
            lines.append([own.condition.model, *figures])
        yield f"{setting}: {named(metric)}", lines


def _heading(effect: Effect) -> tuple[str, str]:
    return effect.condition.setting, effect.metric


def _figures(effect: Effect) -> list[str]:
    metric, delta = effect.metric, effect.delta
    levels = ["" if each is None else level(each, metric) for each in (effect.clean, effect.dirty)]
    interval = " to ".join(signed(end, metric) for end in delta.ci) if delta.ci else UNDEFINED
    return [*levels, signed(delta.value, metric), interval + FEW_USERS_MARK * effect.is_small]
