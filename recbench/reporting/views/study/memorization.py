"""The sections that set several audits side by side."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import MATCHES, Audited, probes_of
from recbench.analysis.grouping import group_by
from recbench.analysis.trends import SIZE, Trend
from recbench.reporting.blocks import Cell, Figure, Groups, Section, Table, Text, fold_after_first
from recbench.reporting.figures.audit import against_chance
from recbench.reporting.figures.memorization import against_measure, against_popularity
from recbench.reporting.formatting import UNDEFINED, p_value, parameter_count
from recbench.reporting.records import against
from recbench.reporting.views.audit import tables as single
from recbench.reporting.views.study.accuracy import accuracy_section
from recbench.reporting.views.study.memorization_paper import published_tables
from recbench.results.audit import one

Audits = dict[str, list[Audited]]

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
    audits, coverage, popularity = analysis.audits, [], []
    for setting, own in audits.items():
        caption = _EXACT.format(setting)
        if lines := {p: {a.name: r for a in own if (r := a.coverage(p))} for p in probes_of(own)}:
            coverage.append(Figure(f"coverage {setting}", caption, partial(against_chance, lines)))
        if any(audit.result.tiers for audit in own):
            popularity.append(
                Figure(f"popularity {setting}", caption, partial(against_popularity, own))
            )
    return [
        Section("Coverage", [*coverage, *fold_after_first(_coverage_tables(analysis))]),
        _against(SIZE, [each for each in analysis.trends if each.measure == SIZE], audits),
        Section("Coverage against popularity", [*popularity, *fold_after_first(_tiers(audits))]),
        accuracy_section(analysis),
        _against("accuracy", [each for each in analysis.trends if each.measure != SIZE], audits),
        Section("Beside the memorization paper", fold_after_first(published_tables(analysis))),
    ]


def _coverage_tables(analysis: Analysis) -> Iterator[Table]:
    results = [audit.result for audit in analysis.audited]
    detectors = list(dict.fromkeys(each.detector for own in results for each in own.detectors))
    controls = list(dict.fromkeys(each.control for own in results for each in own.controls))

    def covered(audit: Audited, probe: str) -> list[Cell]:
        exact, fuzzy = (audit.coverage(probe, match) for match in MATCHES)
        cells = map(single.beside_chance, (exact, fuzzy))
        return [_backbone(audit, single.scored(exact)), *cells] if exact else []

    def detected(audit: Audited, probe: str) -> list[Cell]:
        found = [one(audit.result.detectors, probe=probe, detector=name) for name in detectors]
        return [_backbone(audit), *map(single.auroc, found)] if any(found) else []

    def controlled(audit: Audited, probe: str) -> list[Cell]:
        asked = probe, audit.strategy, "exact"
        own = [c for c in audit.result.controls if (c.probe, c.strategy, c.match) == asked]
        return [_backbone(audit), *single.control_cells(own, controls)] if own else []

    def by_probe(line: Callable[[Audited, str], list[Cell]]) -> dict[str, list[list[Cell]]]:
        return {
            f"{setting}: {p} probe, {own[0].strategy}": [c for a in own if (c := line(a, p))]
            for setting, own in analysis.audits.items()
            for p in probes_of(own)
        }

    caption = f"Coverage with its 95% interval. {single.CHANCE} {_FLAGS}"
    yield Table("Coverage", caption, ["Backbone", "Exact", "Fuzzy"], by_probe(covered))
    caption = f"{single.DETECTORS} {_FLAGS}"
    yield Table("Likelihood detectors", caption, ["Backbone", *detectors], by_probe(detected))
    caption = f"Exact coverage. {single.explain_controls(controls)}"
    yield Table("Controls", caption, ["Backbone", *controls], by_probe(controlled))


def _tiers(audits: Audits) -> Iterator[Table]:
    for probe in probes_of([audit for own in audits.values() for audit in own]):
        groups = Groups()
        for (setting, own), match in product(audits.items(), MATCHES):
            for audit in (audit for audit in own if audit.tiers(probe, match)):
                cells = single.tier_cells(audit.tiers(probe, match))
                groups[f"{setting}: {match}"].append([_backbone(audit), *cells])
        title = f"{probe.capitalize()} coverage by popularity"
        yield Table(title, single.POPULARITY, ["Backbone", *single.tier_headings()], groups)


def _against(measure: str, trends: Sequence[Trend], audits: Audits) -> Section:
    exact = group_by((each for each in trends if each.match == "exact"), lambda each: each.setting)
    figures = [
        Figure(f"{measure} {at}", _EXACT.format(at), partial(against_measure, own, audits[at]))
        for at, own in exact.items()
    ]
    groups = Groups()
    for (heading, probe), own in group_by(
        trends, lambda t: (f"{t.setting}: {against(t)}", t.probe)
    ).items():
        name = Cell(probe, (f"{len(own[0].points)} backbones",))
        groups[heading].append([name, *map(_correlation, own)])
    title = f"Coverage against {measure}"
    table = Table(title, _SPEARMAN, ["Probe", "Exact", "Fuzzy"], groups)
    sizeless = dict.fromkeys(a.name for own in audits.values() for a in own if not a.parameters)
    is_partial = bool(measure == SIZE and figures and sizeless)
    remark = f"Of unknown size, and left out: {', '.join(sizeless)}." * is_partial
    return Section(title, [*figures, table, Text(remark, "aside")])


def _backbone(audit: Audited, *more: str) -> Cell:
    size = [parameter_count(audit.parameters)] if audit.parameters else []
    return Cell(audit.name, (*size, *more))


def _correlation(trend: Trend) -> Cell:
    if trend.rho is None:
        return Cell(UNDEFINED)
    return Cell(f"{trend.rho:+.2f}", (p_value(trend.p),), trend.is_clear)
