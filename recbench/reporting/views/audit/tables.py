"""The tables of one audit. A report that sets audits side by side shares some."""

from collections.abc import Sequence
from typing import TypeVar

from recbench.detection.options import PROBE_METHOD
from recbench.reporting.blocks import Cell, Groups, Place, Table, crossed
from recbench.reporting.formatting import UNDEFINED, between, level, p_value, percent, span
from recbench.results import audit

_Share = TypeVar("_Share", bound=audit.Coverage)
Placed = Sequence[tuple[Place, _Share]]

CHANCE = "Chance is the best blind guesser on the same rows, with the same matcher."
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


def coverage_table(results: Sequence[audit.ProbeResult]) -> Table:
    groups = Groups()
    for each in results:
        name = Cell(prompt_of(each), (scored(each),))
        coverage = Cell(percent(each.coverage), (span(each.ci),), each.flagged)
        chance = Cell(percent(each.chance), (each.guesser or "",))
        excess = Cell(percent(each.excess, "+"), (span(each.excess_ci, "+"),))
        heading = f"{each.probe.capitalize()}: asked for {each.asked:,} of {each.file_rows:,}"
        groups[heading].append([name, coverage, chance, excess, _finding(each)])
    caption = (
        "Coverage is the share of scored rows that the model reproduced, with its 95% interval. "
        f"{CHANCE} The excess is their paired difference, and its p is corrected for the number of "
        "tests. A failed request is not scored."
    )
    return Table("Coverage", caption, ["Prompt", "Coverage", "Chance", "Excess", "Finding"], groups)


def by_prompt(records: Sequence[_Share]) -> Placed[_Share]:
    return [((_heading(each.probe), prompt_of(each)), each) for each in records]


def tier_table(title: str, corner: str, tiers: Placed[audit.TierResult]) -> Table:
    caption = f"Items rank by their raters, and users by the items that they rated. {CHANCE}"
    cells = [(at, tier_heading(each.tier), beside_chance(each, scored(each))) for at, each in tiers]
    return crossed(title, caption, corner, cells)


def control_table(corner: str, controls: Placed[audit.ControlResult], *remarks: str) -> Table:
    names = {each.control for _, each in controls}
    explained = (text for name, text in _CONTROLS.items() if name in names)
    caption = [*remarks, *explained, "Real is the usual question's coverage on the same rows."]
    cells = [
        (at, each.control, beside_chance(each, f"real {percent(each.real)}", scored(each)))
        for at, each in controls
    ]
    return crossed("Controls", " ".join(caption), corner, cells)


def guesser_table(guessers: Sequence[audit.GuesserResult]) -> Table:
    caption = "Rules that never see the line that they guess. Exact matches, on the whole file."
    cells = [((_heading(g.probe), g.guesser), "Coverage", percent(g.coverage)) for g in guessers]
    return crossed("Blind guessers", caption, "Guesser", cells)


def detector_table(detectors: Sequence[audit.DetectorResult]) -> Table:
    groups = Groups()
    for each in detectors:
        name = Cell(each.detector, (f"{each.n:,} lines",))
        groups[_heading(each.probe)].append([name, auroc(each), _finding(each)])
    caption = f"{DETECTORS} Each p is corrected for the number of tests."
    return Table("Likelihood detectors", caption, ["Detector", "AUROC", "Finding"], groups)


def calibration_table(calibration: Sequence[audit.CalibrationResult]) -> Table:
    groups = Groups()
    for probe, own in audit.grouped(calibration, "probe").items():
        for dose, same in audit.grouped(own, "dose").items():
            counts = f"{same[0].members:,} members, {same[0].non_members:,} non-members"
            groups[f"{_heading(probe)}, dose {dose}: {counts}"] = list(map(_calibrated, same))
    caption = (
        "Members are the lines that were planted, and the dose is how often the backbone read "
        "them. By chance, AUROC is 0.5, and recall at 1% false positives is 1%."
    )
    return Table("Calibration", caption, ["Method", "AUROC", "Recall", "Coverage"], groups)


def _heading(probe: str) -> str:
    return f"{probe.capitalize()} probe"


def tier_heading(tier: str) -> str:
    return f"{tier.capitalize()} 20%"


def prompt_of(record: audit.Coverage) -> str:
    return f"{record.strategy}, {record.match}"


def beside_chance(record: audit.Coverage, *more: str) -> Cell:
    if record.coverage is None:
        return Cell(UNDEFINED, ("no row scored", *more))
    below = span(record.ci), f"chance {percent(record.chance)}", *more
    if record.failed and scored(record) not in more:
        below += (scored(record),)
    is_strong = isinstance(record, audit.ProbeResult) and record.flagged
    return Cell(percent(record.coverage), below, is_strong)


def scored(record: audit.Coverage) -> str:
    return f"{record.n:,} scored" + (f", {record.failed:,} failed" if record.failed else "")


def auroc(record: audit.DetectorResult | audit.CalibrationResult) -> Cell:
    is_strong = isinstance(record, audit.DetectorResult) and record.flagged
    return Cell(level(record.auroc, "auc"), (between(record.ci, "auc"),), is_strong)


def _finding(record: audit.ProbeResult | audit.DetectorResult) -> Cell:
    if record.p_adjusted is None and not record.n:
        return Cell(UNDEFINED, ("no row scored",))
    return Cell(_FOUND[record.flagged], (p_value(record.p_adjusted),), record.flagged)


def _calibrated(record: audit.CalibrationResult) -> list[Cell | str]:
    below = f"non-members {percent(record.non_member_coverage)}", _FOUND[bool(record.flagged)]
    coverage = Cell(percent(record.member_coverage), below, bool(record.flagged))
    is_probe = record.method == PROBE_METHOD
    return [record.method, auroc(record), percent(record.recall), coverage if is_probe else ""]
