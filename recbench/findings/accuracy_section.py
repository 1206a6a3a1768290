"""The figure and tables about the runs that have no leak."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recbench.evaluation.listed import FATES
from recbench.findings.accuracy import Accuracy, headlines_by_setting
from recbench.findings.canvas import add_legend, entitle, grid, name_lines
from recbench.findings.conditions import Condition
from recbench.findings.layout import Cell, Plot, Section, Table
from recbench.findings.shares import between, percent
from recbench.report.figure import CLEAN, INK
from recbench.report.wording import counted, level, named


def accuracy_section(accuracy: Sequence[Accuracy]) -> Section:
    settings = headlines_by_setting(accuracy)
    caption = "Scores with their 95% intervals."
    plots = [Plot("accuracy", caption, partial(_scores, settings))] if settings else []
    return Section("Accuracy", plots, [*_score_tables(accuracy), *_list_tables(accuracy)])


def _score_tables(accuracy: Sequence[Accuracy]) -> Iterator[Table]:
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
                groups.setdefault(heading, []).append(line)
        caption = "With no leak added. The 95% intervals cover the choice of users, and any seeds."
        yield Table("Accuracy", caption, ["Model", *map(named, metrics)], groups)


def _list_tables(accuracy: Sequence[Accuracy]) -> Iterator[Table]:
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


def _scores(settings: dict[str, list[Accuracy]], narrow: bool) -> Figure:
    height = 1.2 + 0.27 * max(map(len, settings.values()))
    figure, panels = grid(len(settings), 1 if narrow else 2, height, narrow)
    for panel, (setting, scores) in zip(panels, settings.items(), strict=True):
        for at, score in enumerate(scores):
            panel.plot(score.ci or [], [at, at] if score.ci else [], color=INK, linewidth=1.3)
            panel.plot(score.value or 0, at, "o", color=INK, ms=4)
        first = scores[0]
        panel.axvline(first.baseline or 0, color=CLEAN, linestyle=":", label=first.baseline_name)
        name_lines(panel, [score.condition.model.replace(" on ", "\n") for score in scores])
        panel.tick_params(axis="y", labelsize=7.5)
        panel.xaxis.set_major_locator(MaxNLocator(4))
        panel.set_xlabel(named(first.metric))
        entitle(panel, setting)
    if len({scores[0].metric for scores in settings.values()}) == 1:
        ends = [end for panel in panels for end in panel.get_xlim()]
        for panel in panels:
            panel.set_xlim(min(ends), max(ends))
    add_legend(figure, 2)
    return figure
