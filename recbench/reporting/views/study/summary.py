"""A report in brief, for a terminal: its main tables and its verdict."""

from collections.abc import Iterator

from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.analysis.grouping import group_by
from recbench.reporting.blocks import Section, Table, asides
from recbench.reporting.formatting import between, level, percent, signed, signed_between, span
from recbench.reporting.views.study.notes import metric_title
from recbench.reporting.views.study.verdict import verdict_section
from recbench.results.report import ReportResult


def report_summary(analysis: Analysis, result: ReportResult) -> Section:
    closing = verdict_section(analysis), Section("", asides(result.notes))
    return Section(result.title, [*_tables(analysis), *closing])


def _tables(analysis: Analysis) -> Iterator[Table]:
    """Of the first metric, and of those that were asked for."""
    effects = [e for e in analysis.effects if e.family == EXPOSURE and e.condition.has_leak]
    shown = (e for e in effects if e.metric in (e.condition.result.headline, *analysis.further))
    for (setting, metric), own in group_by(
        shown, lambda e: (e.condition.setting, e.metric)
    ).items():
        title = f"{setting}: {metric_title(metric, analysis)}"
        headings = ["", "rows", "clean", "dirty", "Δ", "95% interval"]
        yield Table(title, "", headings, {"": list(map(_effect, own))}, "ll")
    for setting, audits in analysis.audits.items():
        lines = [
            ["" if at else a.name, r.probe, percent(r.coverage), span(r.ci), percent(r.chance)]
            for a in audits
            for at, r in enumerate(r for r in a.results if r.match == "exact")
        ]
        headings = ["", "probe", "coverage", "95% interval", "chance"]
        yield Table(f"{setting}: exact coverage", "", headings, {"": lines}, "ll")
    scores = (s for s in analysis.accuracy if s.is_headline or s.metric in analysis.further)
    for (setting, m), same in group_by(scores, lambda s: (s.setting, s.metric)).items():
        lines = [
            [s.condition.model, level(s.value, m), between(s.ci, m), level(s.baseline, m)]
            for s in same
        ]
        headings = ["", "score", "95% interval", "baseline"]
        yield Table(f"{setting}: {metric_title(m, analysis)}", "", headings, {"": lines})


def _effect(effect: Effect) -> list[str]:
    metric, delta = effect.metric, effect.delta
    levels = ("" if each is None else level(each, metric) for each in (effect.clean, effect.dirty))
    change = signed(delta.value, metric), signed_between(delta.ci, metric, effect.is_small)
    return [effect.condition.model * (effect.slice == "all"), effect.slice, *levels, *change]
