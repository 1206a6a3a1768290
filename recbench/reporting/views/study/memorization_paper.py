"""Our coverage and accuracy beside those of the memorization paper."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from recbench.analysis import published
from recbench.analysis.accuracy import Accuracy
from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited
from recbench.core.grouping import group_by
from recbench.reporting.blocks import Cell, Groups, Table
from recbench.reporting.formatting import named
from recbench.reporting.views.audit.tables import beside_chance, tier_heading
from recbench.reporting.views.study.accuracy import model_cell, score_cell
from recbench.results.audit import TIERS, Coverage, one

_ELSEWHERE = "Figures from other data or other models cannot be compared in size."


class _Ours(NamedTuple):
    heading: str
    name: Cell
    cells: list[Cell]
    line: dict[str, Any] | None
    """The paper's own, for the same model."""


def published_tables(analysis: Analysis) -> Iterator[Table]:
    paper = published.memorization_paper()
    source = f"The published figures are those of “{paper['paper']}”, on MovieLens-1M."
    if own := [audit for audit in analysis.audited if audit.result.dataset in published.MOVIELENS]:
        caption = f"{source} Ours are the fuzzy matches. {paper['coverage_warnings']} {_ELSEWHERE}"
        lines = [_audited(a, (a.coverage(p, "fuzzy") for p in paper["probes"])) for a in own]
        yield _table("Coverage", caption, map(str.capitalize, paper["probes"]), lines, "coverage")
        lines = [_audited(a, (one(a.tiers("item", "fuzzy"), tier=t) for t in TIERS)) for a in own]
        headings = map(tier_heading, TIERS)
        yield _table("Item coverage by popularity", caption, headings, lines, "tiers")
    scores = (s for s in analysis.accuracy if published.follows_memorization_paper(s.condition))
    if lines := list(map(_ranked, group_by(scores, lambda score: score.condition).values())):
        caption = f"{source} {paper['accuracy_warnings']} {_ELSEWHERE}"
        yield _table("Accuracy", caption, map(named, paper["metrics"]), lines, "accuracy")


def _audited(audit: Audited, records: Iterable[Coverage | None]) -> _Ours:
    line = published.memorization_line(audit.result.backbone)
    cells = [beside_chance(each) if each else Cell() for each in records]
    return _Ours(audit.setting, Cell(audit.name), cells, line)


def _ranked(scores: list[Accuracy]) -> _Ours:
    paper, run = published.memorization_paper(), scores[0].condition.result
    cells = {score.metric: score_cell(score) for score in scores}
    lines = [line for line in paper["figures"] if line["model"] == run.model]
    line = published.memorization_line(run.backbone) if run.backbone else next(iter(lines), None)
    heading = f"{'a slice of ' if run.settings.sample else ''}{run.dataset}, {scores[0].setting}"
    shown = [cells.get(metric, Cell()) for metric in paper["metrics"]]
    return _Ours(heading, model_cell(scores[0].condition), shown, line if line in lines else None)


def _table(title: str, caption: str, columns: Iterable[str], ours: list[_Ours], kind: str) -> Table:
    def figures(line: dict[str, Any]) -> list[str]:
        return [f"{value:.4f}" if kind == "accuracy" else f"{value:.2f}%" for value in line[kind]]

    groups = Groups()
    for heading, name, cells, line in ours:
        if line and kind in line:
            pairs = zip(cells, figures(line), strict=True)
            cells = [replace(cell, below=(*cell.below, f"paper {own}")) for cell, own in pairs]
        groups[f"Ours: {heading}"].append([name, *cells])
    for line in published.memorization_paper()["figures"]:
        if kind in line and not any(each.line is line for each in ours):
            groups["The paper alone: MovieLens-1M"].append([line["name"], *figures(line)])
    return Table(f"{title} beside the published figures", caption, ["Model", *columns], groups)
