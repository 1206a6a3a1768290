"""The table of two arms' scores and their difference, which eval and compare share."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

from recbench.metrics.results import ENOUGH_USERS, WOULD_BE_SEEN, Comparison, ExposureEffect, Result
from recbench.reporting.blocks import Table
from recbench.reporting.formatting import (
    FEW_USERS_MARK,
    UNDEFINED,
    level,
    named,
    signed,
    signed_between,
)
from recbench.results.evaluation import AddedMetric

Line: TypeAlias = Result | ExposureEffect

MAIN = ("auc", "uauc", "hr", "ndcg")
"""The built-in metrics that are shown unasked, and share a scale."""

_EXPOSURE = "exposure"
_SLICES = {
    _EXPOSURE: "Seen rows were leaked; exposure is Δseen − Δunseen.",
    "hinted": "Hinted rows stand in a leaked history, and rank against unseen dislikes.",
    WOULD_BE_SEEN: "Would-be-seen rows are those that in-domain leaks with this seed.",
}


def lines_of(comparison: Comparison, metrics: Collection[str]) -> list[Line]:
    """With nothing seen, the seen and unseen rows would only repeat the first line."""
    is_exposed = any(each.slice == "seen" and each.n for each in comparison.results)
    repeating = () if is_exposed else ("seen", "unseen", _EXPOSURE)
    every: list[Line] = [*comparison.results, *comparison.exposure_effects]
    shown = [line for line in every if slice_of(line) not in repeating]
    return [line for metric in dict.fromkeys(metrics) for line in shown if line.metric == metric]


def slice_of(line: Line) -> str:
    return line.slice if isinstance(line, Result) else _EXPOSURE


def score_table(lines: Sequence[Line], counts: str, arms: dict[str, str], delta: str) -> Table:
    """`arms` gives the heading of each arm that is shown. With no dirty one there is no `delta`."""
    has_slices = any(slice_of(line) != "all" for line in lines)
    headings = ["rows" * has_slices, counts, "users", *arms.values()]
    headings += [delta, "Δ%", "95% interval"] if "dirty" in arms else []
    groups: dict[str, list[list[str]]] = {}
    for line in lines:
        group, name = (
            (named(line.metric), slice_of(line)) if has_slices else ("", named(line.metric))
        )
        groups.setdefault(group, []).append([name, *_cells(line, arms)][: len(headings)])
    return Table("", "", headings, groups)


def explain(lines: Sequence[Line], added: Sequence[AddedMetric]) -> list[str]:
    """The slices, marks and added metrics that stand in the table."""
    notes = [note for rows, note in _SLICES.items() if rows in map(slice_of, lines)]
    if any(line.ci and line.interval_users < ENOUGH_USERS for line in lines):
        notes.append(f"{FEW_USERS_MARK} Rests on under {ENOUGH_USERS} users: may be too narrow.")
    if any(each.needs == "lists" for each in added) and _EXPOSURE in map(slice_of, lines):
        notes.append("A list counts as seen if its user has a seen target.")
    for each in added:
        said = f"{each.description} {'' if each.higher_is_better else 'Lower is better.'}".strip()
        notes += [f"{named(each.metric.partition('@')[0])}: {said}"] if said else []
    return list(dict.fromkeys(notes))


def _cells(line: Line, arms: Collection[str]) -> list[str]:
    delta = signed(line.delta, line.metric)
    interval = signed_between(line.ci, line.metric, line.interval_users < ENOUGH_USERS)
    if isinstance(line, ExposureEffect):
        return ["", "", *[""] * len(arms), delta, "", interval]
    counts = (
        f"{line.positives}/{line.negatives}" if "@" not in line.metric else line.positives or ""
    )
    scores = (level(getattr(line, arm), line.metric) for arm in arms)
    relative = UNDEFINED if line.relative is None else f"{line.relative:+.1%}"
    return [str(counts), str(line.users), *scores, delta, relative, interval]
