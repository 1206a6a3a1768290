"""What a report shows and says about the runs that have no leak."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recbench.findings.accuracy import Accuracy
from recbench.findings.canvas import add_legend, entitle, grid, name_lines
from recbench.findings.conditions import Condition
from recbench.findings.layout import Cell, Plot, Section, Table
from recbench.findings.shares import between
from recbench.report.figure import CLEAN, INK
from recbench.report.wording import counted, level, listed, named
from recbench.stages.digests import digest

_NAMED_ONE_BY_ONE = 3


def accuracy_section(accuracy: Sequence[Accuracy]) -> Section:
    settings = headlines_by_setting(accuracy)
    caption = "Scores with their 95% intervals. Each panel has its own scale."
    plots = [Plot("accuracy", caption, partial(_scores, settings))] if settings else []
    return Section("Accuracy", plots, list(accuracy_tables(accuracy)))


def headlines_by_setting(accuracy: Sequence[Accuracy]) -> dict[str, list[Accuracy]]:
    settings: dict[str, list[Accuracy]] = {}
    for each in accuracy:
        if each.is_headline and each.value is not None:
            settings.setdefault(each.setting, []).append(each)
    return settings


def accuracy_tables(accuracy: Sequence[Accuracy]) -> Iterator[Table]:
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


def model_cell(condition: Condition) -> Cell:
    model, _, backbone = condition.model.partition(" on ")
    seeds = counted(len(condition.runs), "seed") if len(condition.runs) > 1 else ""
    return Cell(model, tuple(filter(None, [backbone, seeds])))


def score_cell(score: Accuracy) -> Cell:
    return Cell(level(score.value, score.metric), (between(score.ci, score.metric),))


def accuracy_points(accuracy: Sequence[Accuracy]) -> list[tuple[str, list[str]]]:
    settings = headlines_by_setting(accuracy)
    found = [
        (f"Accuracy, {setting}", [_levels(own), *_against_baselines(own)])
        for setting, own in settings.items()
    ]
    splits = list(_across_splits([own[0] for own in settings.values()]))
    return [*found, *([("The split", splits)] if splits else [])]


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
    for baseline in dict.fromkeys(score.baseline_name for score in scores):
        tested = [s for s in scores if s.baseline_name == baseline and s.p_holm is not None]
        kinds: dict[str, list[str]] = {"higher": [], "lower": [], "not clearly different": []}
        for score in tested:
            side = "higher" if (score.lead.value or 0) > 0 else "lower"
            kinds[side if score.is_clear else "not clearly different"].append(score.condition.model)
        if tested:
            clauses = (f"{kind} for {listed(names)}" for kind, names in kinds.items() if names)
            trivial = level(tested[0].baseline, tested[0].metric)
            yield f"Against {baseline}'s {trivial}, it is {'; '.join(clauses)}."


def _across_splits(scores: list[Accuracy]) -> Iterator[str]:
    alike: dict[str, list[Accuracy]] = {}
    for score in scores:
        ground = score.condition.facts["ground"]
        rest = {k: v for k, v in ground.items() if not k.startswith(("split.", "protocol"))}
        alike.setdefault(digest([rest, score.baseline_name]), []).append(score)
    for first, *others in (own for own in alike.values() if len(own) > 1):
        values = (f"{level(s.baseline, s.metric)} under {s.setting}" for s in (first, *others))
        yield (
            f"{first.baseline_name} has {named(first.metric)} {listed(values)}, though only the "
            "split differs. Compare models within a split."
        )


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
    add_legend(figure, 2)
    return figure
