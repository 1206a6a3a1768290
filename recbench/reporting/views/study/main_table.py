"""The table for a paper: models down the side, and the chosen metrics across."""

from collections.abc import Iterator, Sequence

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.analysis import Analysis
from recbench.analysis.columns import Column
from recbench.analysis.conditions import Condition
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.core.grouping import group_by
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.metrics.seeds import LEVEL, SMALLEST_SLICE
from recbench.reporting.blocks import Cell, Groups, Section, Table
from recbench.reporting.formatting import (
    HOLM_MARK,
    HOLM_MARK_BELOW,
    bracketed,
    counted,
    few_users_note,
    level,
    listed,
    named,
    signed,
)

MAIN_TABLE = "main-table"
_ROWS = {
    "all": "",
    "seen": "Seen rows leaked.",
    WOULD_BE_SEEN: "Would-be-seen rows are those that in-domain leaks.",
}
_OF_AN_EFFECT = ("Clean", "Dirty", "Δ", "95% CI")
_OF_A_SCORE = ("Score", "95% CI")
_INTERVALS = "Intervals cover users and any seeds, and are not corrected."
_SURVIVES = f"p < {LEVEL} after Holm's correction"


def main_section(analysis: Analysis) -> Section:
    if not analysis.tabled:
        return Section("")
    table = _effects(analysis) if analysis.tabled[0].has_leak else _scores(analysis)
    return Section(table.title, [table])


def _effects(analysis: Analysis) -> Table:
    columns, groups = analysis.columns, Groups()
    shown = [each for column in columns for each in column.effects if each.slice in _ROWS]
    found = {(each.condition, each.slice, each.metric): each for each in shown}
    for condition in analysis.tabled:
        name: Cell | str = _name(condition, analysis)
        for rows in _ROWS:
            if any(line := [found.get((condition, rows, own.metric)) for own in columns]):
                cells = (cell for effect in line for cell in _effect(effect))
                groups[condition.setting].append([name, rows, *cells])
                name = ""
    caption = [
        f"Δ is dirty − clean, {_over_seeds(analysis)}.",
        *(text for rows, text in _ROWS.items() if any(each.slice == rows for each in shown)),
        _about_lists(analysis) * any(each.slice != "all" for each in shown),
        _family(columns),
        _INTERVALS,
        few_users_note(SMALLEST_SLICE) * any(each.is_small for each in shown),
    ]
    names = ("Model", "Rows")
    return _table("Effect of leakage", caption, names, _OF_AN_EFFECT, groups, analysis)


def _effect(effect: Effect | None) -> list[str]:
    if effect is None:
        return [""] * len(_OF_AN_EFFECT)
    metric, delta = effect.metric, effect.delta
    change = signed(delta.value, metric) + HOLM_MARK * effect.is_clear
    levels = level(effect.clean, metric), level(effect.dirty, metric)
    return [*levels, change, bracketed(delta.ci, metric, effect.is_small)]


def _about_lists(analysis: Analysis) -> str:
    metrics = (analysis.named_metrics.get(column.metric) for column in analysis.columns)
    names = [named(metric.name) for metric in metrics if metric and metric.needs == "lists"]
    return f"In {listed(names)}, rows stand for their users' whole lists." if names else ""


def _family(columns: Sequence[Column]) -> str:
    """It has more tests than the table shows, so the caption counts and names them."""
    tests = [each for column in columns for each in column.effects if each.p is not None]
    if not tests:
        return ""
    sizes = {metric: len(own) for metric, own in group_by(tests, lambda e: e.metric).items()}
    if len(set(sizes.values())) == 1:
        whose = "each metric's" if len(sizes) > 1 else f"{named(tests[0].metric)}'s"
        family = f"{whose} {counted(max(sizes.values()), 'test')}"
    else:
        family = f"each metric's tests ({', '.join(f'{named(m)}: {n}' for m, n in sizes.items())})"
    slices = dict.fromkeys(each.slice for each in tests)
    rows = listed(name for name in slices if name != EXPOSURE)
    exposure = ", and Δseen − Δunseen" * (EXPOSURE in slices)
    return (
        f"{HOLM_MARK}: {_SURVIVES} across {family}: every model and leak's Δ on {rows} "
        f"rows{exposure}."
    )


def _scores(analysis: Analysis) -> Table:
    columns, groups = analysis.columns, Groups()
    found = {(each.condition, each.metric): each for column in columns for each in column.scores}
    for condition in analysis.tabled:
        if any(line := [found.get((condition, column.metric)) for column in columns]):
            cells = (cell for score in line for cell in _score(score))
            setting = next(filter(None, line)).setting
            groups[setting].append([_name(condition, analysis), *cells])
    caption = [f"Scores {_over_seeds(analysis)}.", *_against_baselines(analysis), _INTERVALS]
    return _table("Accuracy with no leak", caption, ("Model",), _OF_A_SCORE, groups, analysis)


def _score(score: Accuracy | None) -> list[str]:
    if score is None:
        return [""] * len(_OF_A_SCORE)
    mark = (HOLM_MARK if (score.lead.value or 0) > 0 else HOLM_MARK_BELOW) * score.is_clear
    return [level(score.value, score.metric) + mark, bracketed(score.ci, score.metric)]


def _against_baselines(analysis: Analysis) -> Iterator[str]:
    if any(each.p is not None for column in analysis.columns for each in column.scores):
        tests = [each for each in analysis.accuracy if each.p is not None]
        baselines = " or ".join(dict.fromkeys(each.baseline_name for each in tests))
        metrics = listed(dict.fromkeys(named(each.metric) for each in tests))
        yield (
            f"{HOLM_MARK} above and {HOLM_MARK_BELOW} below the baseline {baselines}, paired by "
            f"user: {_SURVIVES} across {counted(len(tests), 'test')}, one for each model whose "
            f"scores are not the baseline's. Only {metrics} is tested."
        )


def _table(
    title: str,
    caption: Sequence[str],
    names: Sequence[str],
    parts: Sequence[str],
    groups: Groups,
    analysis: Analysis,
) -> Table:
    """`names` head the columns that name a line, and `parts` those of each metric."""
    chosen, lower = [column.metric for column in analysis.columns], analysis.lower_is_better
    metrics = [(named(metric) + " ↓" * (metric in lower), len(parts)) for metric in chosen]
    headings, spans = [*names, *[*parts] * len(metrics)], [("", len(names)), *metrics]
    text = " ".join(filter(None, [*caption, "↓: lower is better." * bool({*chosen} & {*lower})]))
    return Table(title, text, headings, groups, "l" * len(names), spans, MAIN_TABLE)


def _common_seeds(analysis: Analysis) -> int | None:
    counts = {len(condition.runs) for condition in analysis.tabled}
    return counts.pop() if len(counts) == 1 else None


def _over_seeds(analysis: Analysis) -> str:
    seeds = _common_seeds(analysis)
    return "in one seed" if seeds == 1 else f"averaged over {seeds or 'the'} seeds"


def _name(condition: Condition, analysis: Analysis) -> Cell:
    seeds = () if _common_seeds(analysis) else (counted(len(condition.runs), "seed"),)
    return Cell(condition.model, seeds)
