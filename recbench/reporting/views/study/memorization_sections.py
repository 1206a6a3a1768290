"""The order in which a report shows its audits."""

from collections.abc import Iterator, Sequence
from functools import partial

from recbench.analysis.analysis import Analysis
from recbench.analysis.trends import SIZE, Trend
from recbench.reporting.blocks import Plot, Section
from recbench.reporting.figures.audit import against_chance
from recbench.reporting.figures.memorization import against_measure, against_popularity
from recbench.reporting.views.study import memorization_tables as tables
from recbench.reporting.views.study.accuracy_section import accuracy_section
from recbench.reporting.views.study.memorization_paper import published_tables
from recbench.reporting.views.study.memorization_tables import Audits

_EXACT = "Exact coverage on {}, with 95% intervals and chance. Each panel has its own scale."


def memorization_sections(analysis: Analysis) -> list[Section]:
    """Accuracy stands among them, since coverage is read against it."""
    audits, trends = analysis.audits, analysis.trends
    coverage = [*tables.coverage_tables(audits), *tables.detector_tables(audits)]
    coverage += tables.control_tables(audits)
    popularity = [
        Plot(f"popularity {setting}", _EXACT.format(setting), partial(against_popularity, own))
        for setting, own in audits.items()
        if any(audit.main("tiers") for audit in own)
    ]
    published = list(published_tables(audits, analysis.accuracy))
    return [
        Section("Coverage", list(_coverage_plots(audits)), coverage),
        _against(SIZE, [trend for trend in trends if trend.against == SIZE], audits),
        Section("Coverage against popularity", popularity, list(tables.popularity_tables(audits))),
        accuracy_section(analysis.accuracy),
        _against("accuracy", [trend for trend in trends if trend.against != SIZE], audits),
        Section("Beside the memorization paper", [], published),
    ]


def _coverage_plots(audits: Audits) -> Iterator[Plot]:
    for setting, own in audits.items():
        probes = dict.fromkeys(probe for audit in own for probe in audit.probes)
        lines = {p: {a.name: r for a in own if (r := a.result(p, "exact"))} for p in probes}
        if lines:
            yield Plot(
                f"coverage {setting}", _EXACT.format(setting), partial(against_chance, lines)
            )


def _against(measure: str, trends: Sequence[Trend], audits: Audits) -> Section:
    plots = []
    for setting, own in audits.items():
        if shown := [t for t in trends if (t.setting, t.match) == (setting, "exact")]:
            draw = partial(against_measure, shown, own)
            plots.append(Plot(f"{measure} {setting}", _EXACT.format(setting), draw))
    heading = f"Coverage against {measure}"
    sizeless = [a.name for own in audits.values() for a in own if not a.parameters]
    remark = f"Of unknown size, and left out: {', '.join(dict.fromkeys(sizeless))}."
    is_partial = measure == SIZE and plots and sizeless
    return Section(
        heading, plots, list(tables.trend_tables(heading, trends)), remark if is_partial else ""
    )
