"""The tables of one audit. A report that sets audits side by side shares their cells."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from recbench.detection.options import PROBE_METHOD
from recbench.reporting.blocks import Cell, Table
from recbench.reporting.formatting import UNDEFINED, between, level, p_value, percent, span
from recbench.results.audit import (
    CalibrationResult,
    ControlResult,
    Coverage,
    DetectorResult,
    GuesserResult,
    ProbeResult,
    Record,
    TierResult,
    grouped,
    one,
)

Groups = dict[str, list[list[Cell]]]

TIERS = ("top", "middle", "bottom")
CHANCE = "Chance is the best blind guesser on the same rows, with the same matcher."
POPULARITY = f"Items rank by their raters, and users by the items that they rated. {CHANCE}"
DETECTORS = (
    "AUROC is how often a real line looks more familiar than the same line under another id, so "
    "chance is 0.5."
)
_FOUND = {True: "flagged", False: "not detected"}
_CONTROLS = {
    "invented": "Invented deals the answers out anew, so that a match can only be a guess.",
    "no-name": "No-name leaves the data set's name out of the prompt.",
    "wrong-id": "Wrong-id asks under another id, so a match does not come from recalling that id.",
}


def coverage_table(results: Sequence[ProbeResult]) -> Table:
    def line(result: ProbeResult) -> list[Cell]:
        return [
            Cell(f"{result.strategy}, {result.match}", (scored(result),)),
            Cell(percent(result.coverage), (span(result.ci),), result.flagged),
            Cell(percent(result.chance), (result.guesser or "",)),
            Cell(percent(result.excess, "+"), (span(result.excess_ci, "+"),)),
            finding(result),
        ]

    groups = {
        f"{probe.capitalize()}: asked for {own[0].asked:,} of {own[0].file_rows:,}": [
            line(result) for result in own
        ]
        for probe, own in grouped(results, "probe").items()
    }
    caption = (
        "Coverage is the share of scored rows that the model reproduced, with its 95% interval. "
        f"{CHANCE} The excess is their paired difference, and its p is corrected for the number of "
        "tests. A failed request is not scored."
    )
    return Table("Coverage", caption, ["Prompt", "Coverage", "Chance", "Excess", "Finding"], groups)


def tier_table(tiers: Sequence[TierResult]) -> Table:
    headings = ["Prompt", *tier_headings()]
    return Table("Coverage by popularity", POPULARITY, headings, _by_prompt(tiers, tier_cells))


def tier_headings() -> list[str]:
    return [f"{tier.capitalize()} 20%" for tier in TIERS]


def tier_cells(tiers: Sequence[TierResult]) -> list[Cell]:
    found = (one(tiers, tier=tier) for tier in TIERS)
    return [beside_chance(each, scored(each)) if each else Cell() for each in found]


def control_table(controls: Sequence[ControlResult]) -> Table:
    names = list(grouped(controls, "control"))
    groups = _by_prompt(controls, lambda same: control_cells(same, names))
    return Table("Controls", explain_controls(names), ["Prompt", *names], groups)


def control_cells(controls: Sequence[ControlResult], names: Sequence[str]) -> list[Cell]:
    return [
        beside_chance(each, f"real {percent(each.real)}", scored(each)) if each else Cell()
        for each in (one(controls, control=name) for name in names)
    ]


def explain_controls(names: Collection[str]) -> str:
    explained = (text for name, text in _CONTROLS.items() if name in names)
    return " ".join([*explained, "Real is the usual question's coverage on the same rows."])


def guesser_table(guessers: Sequence[GuesserResult]) -> Table:
    caption = "Rules that never see the line that they guess. Exact matches, on the whole file."
    groups = _by_probe(guessers, lambda each: [Cell(each.guesser), Cell(percent(each.coverage))])
    return Table("Blind guessers", caption, ["Guesser", "Coverage"], groups)


def detector_table(detectors: Sequence[DetectorResult]) -> Table:
    def line(found: DetectorResult) -> list[Cell]:
        return [Cell(found.detector, (f"{found.n:,} lines",)), auroc(found), finding(found)]

    caption = f"{DETECTORS} Each p is corrected for the number of tests."
    headings = ["Detector", "AUROC", "Finding"]
    return Table("Likelihood detectors", caption, headings, _by_probe(detectors, line))


def calibration_table(calibration: Sequence[CalibrationResult]) -> Table:
    def line(found: CalibrationResult) -> list[Cell]:
        cells = [Cell(found.method), auroc(found), Cell(percent(found.recall))]
        if found.method != PROBE_METHOD:
            return [*cells, Cell()]
        below = f"non-members {percent(found.non_member_coverage)}", _FOUND[bool(found.flagged)]
        return [*cells, Cell(percent(found.member_coverage), below, bool(found.flagged))]

    groups = {}
    for probe, own in grouped(calibration, "probe").items():
        for dose, same in grouped(own, "dose").items():
            counts = f"{same[0].members:,} members, {same[0].non_members:,} non-members"
            groups[f"{_heading(probe)}, dose {dose}: {counts}"] = [line(each) for each in same]
    caption = (
        "Members are the lines that were planted, and the dose is how often the backbone read "
        "them. By chance, AUROC is 0.5, and recall at 1% false positives is 1%."
    )
    return Table("Calibration", caption, ["Method", "AUROC", "Recall", "Coverage"], groups)


def beside_chance(record: Coverage | None, *more: str) -> Cell:
    if record is None:
        return Cell()
    if record.coverage is None:
        return Cell(UNDEFINED, ("no row scored", *more))
    below = span(record.ci), f"chance {percent(record.chance)}", *more
    if record.failed and scored(record) not in more:
        below += (scored(record),)
    return Cell(percent(record.coverage), below, isinstance(record, ProbeResult) and record.flagged)


def scored(record: Coverage) -> str:
    return f"{record.n:,} scored" + (f", {record.failed:,} failed" if record.failed else "")


def auroc(record: DetectorResult | CalibrationResult | None) -> Cell:
    if record is None:
        return Cell()
    is_strong = not isinstance(record, CalibrationResult) and record.flagged
    return Cell(level(record.auroc, "auc"), (between(record.ci, "auc"),), is_strong)


def finding(record: ProbeResult | DetectorResult) -> Cell:
    if record.p_adjusted is None and not record.n:
        return Cell(UNDEFINED, ("no row scored",))
    return Cell(_FOUND[record.flagged], (p_value(record.p_adjusted),), record.flagged)


def _by_probe(records: Sequence[Record], line: Callable[[Record], list[Cell]]) -> Groups:
    return {_heading(name): list(map(line, own)) for name, own in grouped(records, "probe").items()}


def _by_prompt(records: Sequence[Any], cells: Callable[[list[Any]], list[Cell]]) -> Groups:
    return {
        _heading(probe): [
            [Cell(prompt), *cells(same)]
            for prompt, same in grouped(own, "strategy", "match").items()
        ]
        for probe, own in grouped(records, "probe").items()
    }


def _heading(probe: str) -> str:
    return f"{probe.capitalize()} probe"
