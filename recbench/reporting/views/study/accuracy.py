"""What a report shows and says about the runs that have no leak."""

from collections.abc import Iterator, Sequence
from functools import partial

from recbench.analysis.accuracy import Accuracy, headlines_by_setting, list_entries
from recbench.analysis.analysis import Analysis
from recbench.analysis.conditions import Condition
from recbench.core.digests import digest
from recbench.core.grouping import group_by
from recbench.reporting.blocks import Cell, Figure, Groups, Section, Table, fold_rest
from recbench.reporting.figures import memorization as figures
from recbench.reporting.formatting import between, counted, level, listed, named, percent
from recbench.reporting.views.study.notes import metric_title
from recbench.tasks.listed import FATES

_NAMED_ONE_BY_ONE = 3
_FIGURE = "Scores with their 95% intervals."
_SCORES = "With no leak added. The 95% intervals cover the choice of users, and any seeds."
_LISTS = (
    "What became of the entries of models that write their own lists. Only ranked ones can "
    "score. Invented ones name no item, and outside ones name an item that the run leaves out."
)


def accuracy_section(analysis: Analysis) -> Section:
    settings = headlines_by_setting(analysis.accuracy)
    figure = Figure("accuracy", _FIGURE, partial(figures.scores, settings))
    tables = fold_rest([*score_tables(analysis), _list_table(analysis.accuracy)])
    return Section("Accuracy", [figure, *tables] if settings else tables)


def score_tables(analysis: Analysis) -> Iterator[Table]:
    """One for each set of metrics."""
    lines = group_by(analysis.accuracy, lambda score: score.condition).values()
    for metrics, same in group_by(lines, lambda line: tuple(s.metric for s in line)).items():
        groups = Groups()
        for line in same:
            first, condition = line[0], line[0].condition
            heading = f"{first.setting}: {counted(first.lead.users, 'user')}"
            heading += "" if condition.result.ranks else " with the rarer class"
            groups[heading].append([model_cell(condition), *map(score_cell, line)])
        headings = ["Model", *(metric_title(metric, analysis) for metric in metrics)]
        yield Table("Accuracy", _SCORES, headings, groups)


def model_cell(condition: Condition) -> Cell:
    seeds = counted(len(condition.runs), "seed") if len(condition.runs) > 1 else ""
    return Cell(condition.method, tuple(filter(None, [condition.backbone, seeds])))


def score_cell(score: Accuracy) -> Cell:
    return Cell(level(score.value, score.metric), (between(score.ci, score.metric),))


def accuracy_points(accuracy: Sequence[Accuracy]) -> Iterator[tuple[str, list[str]]]:
    settings = headlines_by_setting(accuracy)
    for setting, own in settings.items():
        yield f"Accuracy, {setting}", [_levels(own), *_against_baselines(own)]
    if splits := list(_across_splits([own[0] for own in settings.values()])):
        yield "The split", splits


def _list_table(accuracy: Sequence[Accuracy]) -> Table:
    groups = Groups()
    for score in accuracy:
        if score.is_headline and (entries := list_entries(score.condition)):
            figures = f"{entries[0]:,}", *map(percent, entries[1])
            groups[score.setting].append([model_cell(score.condition), *figures])
    return Table("Written lists", _LISTS, ["Model", "Entries", *map(str.capitalize, FATES)], groups)


def _levels(scores: list[Accuracy]) -> str:
    def stated(score: Accuracy) -> str:
        value, ci = level(score.value, score.metric), between(score.ci, score.metric)
        return f"{value} ({ci}) for {score.condition.model}"

    metric = named(scores[0].metric)
    if len(scores) <= _NAMED_ONE_BY_ONE:
        return f"{metric} is {listed(map(stated, scores))}."
    lowest, *_, highest = sorted(scores, key=lambda score: score.value or 0)
    return f"{metric} runs from {stated(lowest)} to {stated(highest)}."


def _against_baselines(scores: list[Accuracy]) -> Iterator[str]:
    tested = (score for score in scores if score.p_holm is not None)
    for baseline, own in group_by(tested, lambda score: score.baseline_name).items():
        kinds: dict[str, list[Accuracy]] = {"higher": [], "lower": [], "not clearly different": []}
        for score in own:
            side = "higher" if (score.lead.value or 0) > 0 else "lower"
            kinds[side if score.is_clear else "not clearly different"].append(score)
        clauses = "; ".join(f"{kind} for {_models(same)}" for kind, same in kinds.items() if same)
        yield f"Against {baseline}'s {level(own[0].baseline, own[0].metric)}, it is {clauses}."


def _models(scores: list[Accuracy]) -> str:
    methods = group_by((score.condition for score in scores), lambda each: each.method)
    backbones = {m: [each.backbone for each in own if each.backbone] for m, own in methods.items()}
    return listed(f"{m} (on {listed(own)})" if own else m for m, own in backbones.items())


def _across_splits(scores: list[Accuracy]) -> Iterator[str]:
    def rest(score: Accuracy) -> str:
        ground = score.condition.facts["ground"]
        kept = {k: v for k, v in ground.items() if not k.startswith(("split.", "protocol", "rows"))}
        return digest([kept, score.baseline_name])

    for own in (own for own in group_by(scores, rest).values() if len(own) > 1):
        values = listed(f"{level(s.baseline, s.metric)} ({s.setting})" for s in own)
        name, metric = own[0].baseline_name, named(own[0].metric)
        yield f"With only the split changed, {name}'s {metric} is {values}."
