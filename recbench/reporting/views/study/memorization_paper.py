"""Our coverage and accuracy beside those of the memorization paper."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.audited import Audited
from recbench.analysis.published import memorization_line, memorization_paper
from recbench.reporting.blocks import Cell, Table
from recbench.reporting.shares import TIERS, Record, beside_chance, one
from recbench.reporting.views.audit.tables import tier_headings
from recbench.reporting.views.study.accuracy_tables import model_cell, score_cell
from recbench.reporting.wording import named

_MOVIELENS = ("ml-100k", "ml-1m")
_THEIRS = "The paper alone: MovieLens-1M"
_ELSEWHERE = "Figures from other data or other models cannot be compared in size."


@dataclass(frozen=True)
class _Ours:
    heading: str
    name: Cell
    cells: list[Cell]
    line: Record | None
    """The paper's own, for the same model."""


def published_tables(
    audits: Mapping[str, list[Audited]], accuracy: Sequence[Accuracy]
) -> Iterator[Table]:
    paper = memorization_paper()
    source = f"The published figures are those of “{paper['paper']}”, on MovieLens-1M."
    if own := [a for each in audits.values() for a in each if a.document["dataset"] in _MOVIELENS]:
        caption = f"{source} Ours are the fuzzy matches. {paper['coverage_cautions']} {_ELSEWHERE}"
        lines = [_audited(a, [a.result(probe, "fuzzy") for probe in paper["probes"]]) for a in own]
        headings = [probe.capitalize() for probe in paper["probes"]]
        yield _table("Coverage", caption, headings, lines, "coverage")
        tiers = {audit: audit.main("tiers", probe="item", match="fuzzy") for audit in own}
        lines = [_audited(a, [one(tiers[a], tier=tier) for tier in TIERS]) for a in own]
        yield _table("Item coverage by popularity", caption, tier_headings(), lines, "tiers")
    if lines := _ranked(accuracy):
        caption = f"{source} {paper['accuracy_cautions']} {_ELSEWHERE}"
        yield _table("Accuracy", caption, list(map(named, paper["metrics"])), lines, "accuracy")


def published_records(
    audits: Mapping[str, list[Audited]], accuracy: Sequence[Accuracy]
) -> list[dict[str, Any]]:
    """The paper's figures as shares of 1, wherever the page shows some."""
    paper = memorization_paper()
    measures = {
        "coverage": [f"{probe} coverage" for probe in paper["probes"]],
        "tiers": [f"item coverage, {tier}" for tier in TIERS],
        "accuracy": paper["metrics"],
    }
    return [
        {"name": line["name"], "measure": measure}
        | {"published": value if kind == "accuracy" else round(value / 100, 4)}
        for line in (paper["figures"] if any(published_tables(audits, accuracy)) else ())
        for kind in measures
        if kind in line
        for measure, value in zip(measures[kind], line[kind], strict=True)
    ]


def _audited(audit: Audited, records: list[Record | None]) -> _Ours:
    line, cells = memorization_line(audit.document["backbone"]), map(beside_chance, records)
    return _Ours(f"Ours: {audit.setting}", Cell(audit.name), list(cells), line)


def _ranked(accuracy: Sequence[Accuracy]) -> list[_Ours]:
    """The runs under the paper's protocol: the whole catalogue, on the file-order split."""
    paper, lines = memorization_paper(), []
    for condition in dict.fromkeys(score.condition for score in accuracy):
        ground, run = condition.facts["ground"], condition.document
        is_whole = condition.ranks and "task.candidates" not in ground
        if not (is_whole and ground["split.name"] == "file-order" and run["dataset"] in _MOVIELENS):
            continue
        scores = {score.metric: score for score in accuracy if score.condition is condition}
        cells = [score_cell(scores[m]) if m in scores else Cell() for m in paper["metrics"]]
        lines_of_model = [line for line in paper["figures"] if line["model"] == run["model"]]
        line = memorization_line(run["backbone"]) if run["backbone"] else one(lines_of_model)
        data = f"a slice of {run['dataset']}" if "sample.users" in ground else run["dataset"]
        heading = f"Ours: {data}, {next(iter(scores.values())).setting}"
        own = line if line in lines_of_model else None
        lines.append(_Ours(heading, model_cell(condition), cells, own))
    return lines


def _table(title: str, caption: str, headings: list[str], ours: list[_Ours], kind: str) -> Table:
    def figures(line: Record) -> list[str]:
        return [f"{value:.4f}" if kind == "accuracy" else f"{value:.2f}%" for value in line[kind]]

    groups: dict[str, list[list[Cell]]] = {}
    for each in ours:
        cells = each.cells
        if each.line and kind in each.line:
            pairs = zip(cells, figures(each.line), strict=True)
            cells = [
                Cell(c.text, (*c.below, f"paper {theirs}"), c.is_strong) for c, theirs in pairs
            ]
        groups.setdefault(each.heading, []).append([each.name, *cells])
    for line in memorization_paper()["figures"]:
        if kind in line and not any(each.line is line for each in ours):
            groups.setdefault(_THEIRS, []).append([Cell(line["name"]), *map(Cell, figures(line))])
    return Table(f"{title} beside the published figures", caption, ["Model", *headings], groups)
