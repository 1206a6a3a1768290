"""Our coverage and accuracy beside those of the memorization paper."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited
from recbench.analysis.grouping import group_by
from recbench.analysis.published import (
    MOVIELENS,
    follows_memorization_paper,
    memorization_line,
    memorization_paper,
)
from recbench.reporting.blocks import Cell, Groups, Table
from recbench.reporting.formatting import named
from recbench.reporting.views.audit.tables import TIERS, beside_chance, tier_headings
from recbench.reporting.views.study.accuracy import model_cell, score_cell
from recbench.results.audit import Coverage, one

_ELSEWHERE = "Figures from other data or other models cannot be compared in size."


class _Ours(NamedTuple):
    heading: str
    name: Cell
    cells: list[Cell]
    line: dict[str, Any] | None
    """The paper's own, for the same model."""


def published_tables(analysis: Analysis) -> Iterator[Table]:
    paper = memorization_paper()
    source = f"The published figures are those of “{paper['paper']}”, on MovieLens-1M."
    if own := [audit for audit in analysis.audited if audit.result.dataset in MOVIELENS]:
        caption = f"{source} Ours are the fuzzy matches. {paper['coverage_cautions']} {_ELSEWHERE}"
        lines = [_audited(a, (a.coverage(p, "fuzzy") for p in paper["probes"])) for a in own]
        yield _table("Coverage", caption, map(str.capitalize, paper["probes"]), lines, "coverage")
        lines = [_audited(a, (one(a.tiers("item", "fuzzy"), tier=t) for t in TIERS)) for a in own]
        yield _table("Item coverage by popularity", caption, tier_headings(), lines, "tiers")
    scores = group_by(analysis.accuracy, lambda score: score.condition)
    if lines := [_ranked(same) for c, same in scores.items() if follows_memorization_paper(c)]:
        caption = f"{source} {paper['accuracy_cautions']} {_ELSEWHERE}"
        yield _table("Accuracy", caption, map(named, paper["metrics"]), lines, "accuracy")


def _audited(audit: Audited, records: Iterable[Coverage | None]) -> _Ours:
    line, cells = memorization_line(audit.result.backbone), map(beside_chance, records)
    return _Ours(f"Ours: {audit.setting}", Cell(audit.name), list(cells), line)


def _ranked(scores: list[Accuracy]) -> _Ours:
    paper, condition, run = memorization_paper(), scores[0].condition, scores[0].condition.result
    cells = {score.metric: score_cell(score) for score in scores}
    lines = [line for line in paper["figures"] if line["model"] == run.model]
    line = memorization_line(run.backbone) if run.backbone else next(iter(lines), None)
    heading = (
        f"Ours: {'a slice of ' if run.settings.sample else ''}{run.dataset}, {scores[0].setting}"
    )
    shown = [cells.get(metric, Cell()) for metric in paper["metrics"]]
    return _Ours(heading, model_cell(condition), shown, line if line in lines else None)


def _table(
    title: str, caption: str, headings: Iterable[str], ours: list[_Ours], kind: str
) -> Table:
    def figures(line: dict[str, Any]) -> list[str]:
        return [f"{value:.4f}" if kind == "accuracy" else f"{value:.2f}%" for value in line[kind]]

    groups = Groups()
    for heading, name, cells, line in ours:
        if line and kind in line:
            pairs = zip(cells, figures(line), strict=True)
            cells = [replace(cell, below=(*cell.below, f"paper {own}")) for cell, own in pairs]
        groups[heading].append([name, *cells])
    for line in memorization_paper()["figures"]:
        if kind in line and not any(each.line is line for each in ours):
            groups["The paper alone: MovieLens-1M"].append([line["name"], *figures(line)])
    return Table(f"{title} beside the published figures", caption, ["Model", *headings], groups)
