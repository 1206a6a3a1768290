"""The tables that set several audits side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product

from recbench.analysis.audited import Audited
from recbench.analysis.trends import Trend
from recbench.reporting.blocks import Cell, Table
from recbench.reporting.shares import (
    MATCHES,
    beside_chance,
    grouped,
    one,
    p_value,
    parameter_count,
    scored,
)
from recbench.reporting.views.audit.tables import (
    CHANCE,
    DETECTORS,
    POPULARITY,
    auroc,
    control_cells,
    explain_controls,
    tier_cells,
    tier_headings,
)
from recbench.reporting.wording import UNDEFINED

Audits = Mapping[str, list[Audited]]

_FLAGS = "Bold is flagged, after a correction within its own audit but none across audits."


def coverage_tables(audits: Audits) -> Iterator[Table]:
    def cells(audit: Audited, probe: str) -> list[Cell] | None:
        results = [audit.result(probe, match) for match in MATCHES]
        if not results[0]:
            return None
        return [backbone_cell(audit, scored(results[0])), *map(beside_chance, results)]

    caption = f"Coverage with its 95% interval. {CHANCE} {_FLAGS}"
    yield from _by_probe("Coverage", caption, [m.capitalize() for m in MATCHES], audits, cells)


def detector_tables(audits: Audits) -> Iterator[Table]:
    every = (each for own in audits.values() for a in own for each in a.document["detectors"])
    names = list(dict.fromkeys(each["detector"] for each in every))

    def cells(audit: Audited, probe: str) -> list[Cell] | None:
        found = [one(audit.document["detectors"], probe=probe, detector=name) for name in names]
        return [backbone_cell(audit), *map(auroc, found)] if any(found) else None

    yield from _by_probe("Likelihood detectors", f"{DETECTORS} {_FLAGS}", names, audits, cells)


def control_tables(audits: Audits) -> Iterator[Table]:
    every = (each for own in audits.values() for a in own for each in a.document["controls"])
    names = list(dict.fromkeys(each["control"] for each in every))

    def cells(audit: Audited, probe: str) -> list[Cell] | None:
        own = audit.main("controls", probe=probe, match="exact")
        return [backbone_cell(audit), *control_cells(own, names)] if own else None

    caption = f"Exact coverage. {explain_controls(names)}"
    yield from _by_probe("Controls", caption, names, audits, cells)


def popularity_tables(audits: Audits) -> Iterator[Table]:
    """One for each probe."""
    probes: dict[str, dict[str, list[list[Cell]]]] = {}
    for (setting, own), match in product(audits.items(), MATCHES):
        for audit in own:
            for probe, tiers in grouped(audit.main("tiers", match=match), "probe").items():
                lines = probes.setdefault(probe, {}).setdefault(f"{setting}: {match}", [])
                lines.append([backbone_cell(audit), *tier_cells(tiers)])
    for probe, groups in probes.items():
        title = f"{probe.capitalize()} coverage by popularity"
        yield Table(title, POPULARITY, ["Backbone", *tier_headings()], groups)


def trend_tables(title: str, trends: Sequence[Trend]) -> Iterator[Table]:
    lines: dict[str, dict[str, list[Cell]]] = {}
    for trend in trends:
        own = lines.setdefault(f"{trend.setting}: {trend.against}", {})
        name = Cell(trend.probe, (f"{len(trend.points)} backbones",))
        own.setdefault(trend.probe, [name]).append(_correlation(trend))
    caption = (
        "Spearman's rank correlation across backbones. Its p comes from permuting them, and bold "
        "survives Holm's correction across all of the report's correlations. It is undefined where "
        "one side does not vary, and for under three backbones. Backbones are no random sample, "
        "and they differ in more than these two measures."
    )
    if lines:
        groups = {heading: list(own.values()) for heading, own in lines.items()}
        yield Table(title, caption, ["Probe", *map(str.capitalize, MATCHES)], groups)


def backbone_cell(audit: Audited, *more: str) -> Cell:
    size = [parameter_count(audit.parameters)] if audit.parameters else []
    return Cell(audit.name, (*size, *more))


def _correlation(trend: Trend) -> Cell:
    if trend.rho is None:
        return Cell(UNDEFINED)
    return Cell(f"{trend.rho:+.2f}", (p_value(trend.p),), trend.is_clear)


def _by_probe(
    title: str,
    caption: str,
    headings: list[str],
    audits: Audits,
    cells: Callable[[Audited, str], list[Cell] | None],
) -> Iterator[Table]:
    groups: dict[str, list[list[Cell]]] = {}
    for setting, own in audits.items():
        for probe in dict.fromkeys(probe for audit in own for probe in audit.probes):
            if lines := list(filter(None, (cells(audit, probe) for audit in own))):
                groups[f"{setting}: {probe} probe, {own[0].strategy}"] = lines
    if groups:
        yield Table(title, caption, ["Backbone", *headings], groups)
