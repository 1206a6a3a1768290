"""The tables of one audit. Each is made from one list of `audit.json`."""

from collections.abc import Callable, Collection, Iterator, Sequence

from recbench.reporting.blocks import Cell, Table
from recbench.reporting.shares import (
    TIERS,
    Record,
    beside_chance,
    between,
    grouped,
    one,
    p_value,
    percent,
    scored,
    span,
)
from recbench.reporting.wording import UNDEFINED, level

CHANCE = "Chance is the best blind guesser on the same rows, with the same matcher."
POPULARITY = f"Items rank by their raters, and users by the items that they rated. {CHANCE}"
DETECTORS = (
    "AUROC is how often a real line looks more familiar than the same line under another id, so "
    "chance is 0.5."
)
_CONTROLS = {
    "invented": "Invented deals the answers out anew, so that a match can only be a guess.",
    "no-name": "No-name leaves the data set's name out of the prompt.",
    "wrong-id": "Wrong-id asks under another id, so a match does not come from recalling that id.",
}


def coverage_table(results: Sequence[Record]) -> Table:
    def line(result: Record) -> list[Cell]:
        return [
            _prompt(result, scored(result)),
            Cell(percent(result["coverage"]), (span(result["ci"]),), bool(result["flagged"])),
            Cell(percent(result["chance"]), (result["guesser"] or "",)),
            Cell(percent(result["excess"], "+"), (span(result["excess_ci"], "+"),)),
            finding(result),
        ]

    groups = {
        f"{probe.capitalize()}: asked for {own[0]['asked']:,} of {own[0]['file_rows']:,}": [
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


def tier_tables(tiers: Sequence[Record]) -> Iterator[Table]:
    if groups := _by_prompt(tiers, tier_cells):
        yield Table("Coverage by popularity", POPULARITY, ["Prompt", *tier_headings()], groups)


def tier_headings() -> list[str]:
    return [f"{tier.capitalize()} 20%" for tier in TIERS]


def tier_cells(tiers: Sequence[Record]) -> list[Cell]:
    found = (one(tiers, tier=tier) for tier in TIERS)
    return [beside_chance(each, scored(each)) if each else Cell() for each in found]


def control_tables(controls: Sequence[Record]) -> Iterator[Table]:
    names = list(grouped(controls, "control"))
    groups = _by_prompt(controls, lambda same: control_cells(same, names))
    if groups:
        yield Table("Controls", explain_controls(names), ["Prompt", *names], groups)


def control_cells(controls: Sequence[Record], names: Sequence[str]) -> list[Cell]:
    return [
        beside_chance(each, f"real {percent(each['real'])}", scored(each)) if each else Cell()
        for each in (one(controls, control=name) for name in names)
    ]


def explain_controls(names: Collection[str]) -> str:
    explained = (text for name, text in _CONTROLS.items() if name in names)
    return " ".join([*explained, "Real is the usual question's coverage on the same rows."])


def guesser_tables(guessers: Sequence[Record]) -> Iterator[Table]:
    def line(guesser: Record) -> list[Cell]:
        return [Cell(guesser["guesser"]), Cell(percent(guesser["coverage"]))]

    caption = "Rules that never see the line that they guess. Exact matches, on the whole file."
    yield from _by_probe("Blind guessers", caption, ["Guesser", "Coverage"], guessers, line)


def detector_tables(detectors: Sequence[Record]) -> Iterator[Table]:
    def line(found: Record) -> list[Cell]:
        return [Cell(found["detector"], (f"{found['n']:,} lines",)), auroc(found), finding(found)]

    caption = f"{DETECTORS} Each p is corrected for the number of tests."
    headings = ["Detector", "AUROC", "Finding"]
    yield from _by_probe("Likelihood detectors", caption, headings, detectors, line)


def calibration_tables(calibration: Sequence[Record]) -> Iterator[Table]:
    def line(found: Record) -> list[Cell]:
        cells = [Cell(found["method"]), auroc(found), Cell(percent(found["recall"]))]
        if found["method"] != "probe":
            return [*cells, Cell()]
        others = f"non-members {percent(found['non_member_coverage'])}"
        is_flagged = bool(found["flagged"])
        below = others, "flagged" if is_flagged else "not detected"
        return [*cells, Cell(percent(found["member_coverage"]), below, is_flagged)]

    groups = {}
    for probe, own in grouped(calibration, "probe").items():
        for dose, same in grouped(own, "dose").items():
            counts = f"{same[0]['members']:,} members, {same[0]['non_members']:,} non-members"
            groups[f"{_heading(probe)}, dose {dose}: {counts}"] = [line(each) for each in same]
    caption = (
        "Members are the lines that were planted, and the dose is how often the backbone read "
        "them. By chance, AUROC is 0.5, and recall at 1% false positives is 1%."
    )
    if groups:
        yield Table("Calibration", caption, ["Method", "AUROC", "Recall", "Coverage"], groups)


def auroc(record: Record | None) -> Cell:
    if record is None:
        return Cell()
    is_strong = bool(record.get("flagged")) and "detector" in record
    return Cell(level(record["auroc"], "auc"), (between(record["ci"], "auc"),), is_strong)


def finding(record: Record) -> Cell:
    if record["p_adjusted"] is None and not record["n"]:
        return Cell(UNDEFINED, ("no row scored",))
    word = "flagged" if record["flagged"] else "not detected"
    return Cell(word, (p_value(record["p_adjusted"]),), bool(record["flagged"]))


def _by_probe(
    title: str,
    caption: str,
    headings: list[str],
    records: Sequence[Record],
    line: Callable[[Record], list[Cell]],
) -> Iterator[Table]:
    groups = {_heading(p): list(map(line, own)) for p, own in grouped(records, "probe").items()}
    if groups:
        yield Table(title, caption, headings, groups)


def _by_prompt(
    records: Sequence[Record], cells: Callable[[list[Record]], list[Cell]]
) -> dict[str, list[list[Cell]]]:
    return {
        _heading(probe): [
            [_prompt(same[0]), *cells(same)] for same in grouped(own, "strategy", "match").values()
        ]
        for probe, own in grouped(records, "probe").items()
    }


def _heading(probe: str) -> str:
    return f"{probe.capitalize()} probe"


def _prompt(record: Record, *below: str) -> Cell:
    return Cell(f"{record['strategy']}, {record['match']}", below)
