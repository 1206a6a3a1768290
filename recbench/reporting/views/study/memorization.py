"""The sections that set several audits side by side."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import MATCHES, Audited, probes_of
from recbench.analysis.trends import SIZE, Trend
from recbench.core.grouping import group_by
from recbench.reporting.blocks import Cell, Figure, Place, Section, Table, Text, crossed, fold_rest
from recbench.reporting.figures.memorization import against_chance, against_measure, by_popularity
from recbench.reporting.formatting import hundredths, p_value, parameter_count
from recbench.reporting.records import against
from recbench.reporting.views.audit import tables as single
from recbench.reporting.views.study.accuracy import accuracy_section
from recbench.reporting.views.study.memorization_paper import published_tables
from recbench.results.audit import having

_EXACT = "Exact coverage on {}, with 95% intervals and chance. Each panel has its own scale."
_FLAGS = "Bold is flagged, after a correction within its own audit but none across audits."
_SPEARMAN = (
    "Spearman's rank correlation across backbones. Its p comes from permuting them, and bold "
    "survives Holm's correction across all of the report's correlations. It is undefined where "
    "one side does not vary, and for under three backbones. Backbones are no random sample, "
    "and they differ in more than these two measures."
)


def memorization_sections(analysis: Analysis) -> list[Section]:
    """Accuracy stands among them, since coverage is read against it."""
    audits, coverage, popularity = analysis.audited, [], []
    for setting, own in analysis.audits.items():
        caption = _EXACT.format(setting)
        if lines := {p: {a.name: r for a in own if (r := a.coverage(p))} for p in probes_of(own)}:
            coverage.append(Figure(f"coverage {setting}", caption, partial(against_chance, lines)))
        if any(audit.result.tiers for audit in own):
            popularity.append(Figure(f"popularity {setting}", caption, partial(by_popularity, own)))
    return [
        Section("Coverage", [*coverage, *fold_rest(_coverage_tables(audits))]),
        _against(SIZE, [each for each in analysis.trends if each.measure == SIZE], analysis),
        Section("Coverage against popularity", [*popularity, *fold_rest(_tier_tables(audits))]),
        accuracy_section(analysis),
        _against("accuracy", [each for each in analysis.trends if each.measure != SIZE], analysis),
        Section("Beside the memorization paper", fold_rest(published_tables(analysis))),
    ]


def _coverage_tables(audits: list[Audited]) -> Iterator[Table]:
    def place(audit: Audited, probe: str, *more: str) -> Place:
        return f"{audit.setting}: {probe} probe, {audit.strategy}", _backbone(audit, *more)

    caption = f"Coverage with its 95% interval. {single.CHANCE} {_FLAGS}"
    cells = [
        (place(audit, r.probe, single.scored(r)), r.match.capitalize(), single.beside_chance(r))
        for audit in audits
        for r in audit.results
    ]
    yield crossed("Coverage", caption, "Backbone", cells)
    found = [(audit, each) for audit in audits for each in audit.result.detectors]
    cells = [(place(audit, each.probe), each.detector, single.auroc(each)) for audit, each in found]
    yield crossed("Likelihood detectors", f"{single.DETECTORS} {_FLAGS}", "Backbone", cells)
    controls = [
        (place(audit, each.probe), each)
        for audit in audits
        for each in having(audit.result.controls, strategy=audit.strategy, match="exact")
    ]
    yield single.control_table("Backbone", controls, "Exact coverage.")


def _tier_tables(audits: list[Audited]) -> Iterator[Table]:
    for probe in probes_of(audits):
        tiers = [
            ((f"{audit.setting}: {match}", _backbone(audit)), tier)
            for audit, match in product(audits, MATCHES)
            for tier in audit.tiers(probe, match)
        ]
        yield single.tier_table(f"{probe.capitalize()} coverage by popularity", "Backbone", tiers)


def _against(measure: str, trends: Sequence[Trend], analysis: Analysis) -> Section:
    exact = group_by((each for each in trends if each.match == "exact"), lambda each: each.setting)
    figures = [
        Figure(f"{measure} {at}", _EXACT.format(at), partial(against_measure, exact[at], audits))
        for at, audits in analysis.audits.items()
        if at in exact
    ]
    table = crossed(f"Coverage against {measure}", _SPEARMAN, "Probe", list(map(_rho, trends)))
    sizeless = dict.fromkeys(audit.name for audit in analysis.audited if not audit.parameters)
    is_partial = bool(measure == SIZE and figures and sizeless)
    remark = f"Of unknown size, and left out: {', '.join(sizeless)}." * is_partial
    return Section(table.title, [*figures, table, Text(remark, "aside")])


def _backbone(audit: Audited, *more: str) -> Cell:
    size = [parameter_count(audit.parameters)] if audit.parameters else []
    return Cell(audit.name, (*size, *more))


def _rho(trend: Trend) -> tuple[Place, str, Cell]:
    name = Cell(trend.probe, (f"{len(trend.points)} backbones",))
    below = () if trend.rho is None else (p_value(trend.p),)
    cell = Cell(hundredths(trend.rho, "+"), below, trend.is_clear)
    return (f"{trend.setting}: {against(trend)}", name), trend.match.capitalize(), cell
