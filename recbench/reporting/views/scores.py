"""The tables of two arms' scores and their difference, for eval and compare."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import TypeAlias

from recbench.metrics.mitigation import MitigationResult
from recbench.metrics.results import ENOUGH_USERS, WOULD_BE_SEEN, Comparison, ExposureEffect, Result
from recbench.reporting import formatting
from recbench.reporting.blocks import Groups, Table
from recbench.reporting.formatting import level, named, signed, signed_between, with_interval
from recbench.results.evaluation import AddedMetric

Line: TypeAlias = Result | ExposureEffect

MAIN = ("auc", "uauc", "hr", "recall", "ndcg")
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


def score_table(
    lines: Sequence[Line], counts: str, arms: dict[str, tuple[str, str]], delta: str
) -> Table:
    """`arms` has the name above each arm's column, if any, and its heading.

    With no dirty arm there is no `delta`.
    """
    has_slices = any(slice_of(line) != "all" for line in lines)
    headings = ["rows" * has_slices, counts, "users", *(heading for _, heading in arms.values())]
    headings += [delta, "Δ%", "95% interval"] if "dirty" in arms else []
    groups = Groups()
    for line in lines:
        name = slice_of(line) if has_slices else named(line.metric)
        groups[named(line.metric) * has_slices].append([name, *_cells(line, arms)][: len(headings)])
    names = ["", "", "", *(name for name, _ in arms.values()), "", "", ""][: len(headings)]
    spans = [(name, len(list(own))) for name, own in groupby(names)] if any(names) else []
    return Table("", "", headings, groups, spans=spans)


def mitigation_table(mitigations: Sequence[MitigationResult]) -> Table:
    """In AUC on all rows."""
    lines = []
    for each in (each for each in mitigations if each.metric == "auc"):
        effects = (with_interval(each.effects[e], each.ci[e], "auc") for e in ("cost", "removed"))
        share = formatting.whole_percent(each.share)
        lines.append([each.mitigation, f"{each.rows_kept:,}", *effects, share])
    headings = ["mitigation", "rows kept", "clean AUC lost", "inflation removed", "share"]
    return Table("", "", headings, {"": lines})


def explain(lines: Sequence[Line], added: Sequence[AddedMetric]) -> list[str]:
    """The slices, marks and added metrics that stand in the table."""
    notes = [note for rows, note in _SLICES.items() if rows in map(slice_of, lines)]
    if any(line.ci and line.interval_users < ENOUGH_USERS for line in lines):
        notes.append(formatting.few_users_note(ENOUGH_USERS))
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
    counts = line.positives or "" if "@" in line.metric else f"{line.positives}/{line.negatives}"
    scores = (level(getattr(line, arm), line.metric) for arm in arms)
    # From 100% on, a decimal only takes room.
    is_large = line.relative is not None and abs(line.relative) >= 1
    relative = f"{line.relative:+.0%}" if is_large else formatting.relative(line.relative)
    return [str(counts), str(line.users), *scores, delta, relative, interval]
