"""The tables about the runs that have no leak."""

from collections.abc import Iterator, Sequence

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.conditions import Condition
from recbench.reporting.blocks import Cell, Table
from recbench.reporting.shares import between, percent
from recbench.reporting.wording import counted, level, named
from recbench.tasks.listed import FATES


def score_tables(accuracy: Sequence[Accuracy]) -> Iterator[Table]:
    """One for each set of metrics."""
    lines: dict[Condition, dict[str, Accuracy]] = {}
    for each in accuracy:
        lines.setdefault(each.condition, {})[each.metric] = each
    for metrics in dict.fromkeys(map(tuple, lines.values())):
        groups: dict[str, list[list[Cell]]] = {}
        for condition, own in lines.items():
            if tuple(own) == metrics:
                first = own[metrics[0]]
                line = [model_cell(condition), *map(score_cell, own.values())]
                heading = f"{first.setting}: {counted(first.lead.users, 'user')}"
                heading += "" if condition.ranks else " with the rarer class"
                groups.setdefault(heading, []).append(line)
        caption = "With no leak added. The 95% intervals cover the choice of users, and any seeds."
        yield Table("Accuracy", caption, ["Model", *map(named, metrics)], groups)


def list_tables(accuracy: Sequence[Accuracy]) -> Iterator[Table]:
    groups: dict[str, list[list[Cell]]] = {}
    for score in (each for each in accuracy if each.is_headline):
        if all(stored := [run.document.get("lists") for run in score.condition.runs]):
            counts = [sum(own["clean"][fate] for own in stored if own) for fate in FATES]
            shares = (percent(count / sum(counts) if any(counts) else None) for count in counts)
            line = [model_cell(score.condition), Cell(f"{sum(counts):,}"), *map(Cell, shares)]
            groups.setdefault(score.setting, []).append(line)
    caption = (
        "What became of the entries of models that write their own lists. Only ranked ones can "
        "score. Invented ones name no item, and outside ones name an item that the run leaves out."
    )
    if groups:
        headings = ["Model", "Entries", *map(str.capitalize, FATES)]
        yield Table("Written lists", caption, headings, groups)


def model_cell(condition: Condition) -> Cell:
    model, _, backbone = condition.model.partition(" on ")
    seeds = counted(len(condition.runs), "seed") if len(condition.runs) > 1 else ""
    return Cell(model, tuple(filter(None, [backbone, seeds])))


def score_cell(score: Accuracy) -> Cell:
    return Cell(level(score.value, score.metric), (between(score.ci, score.metric),))
