"""The sentences at the head of a report. They say what does not survive Holm's correction."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import Effect
from recbench.analysis.leaderboards import Leaderboard
from recbench.analysis.mitigations import Mitigated
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.metrics.seeds import SMALLEST_SLICE, Estimate
from recbench.reporting.views.study.accuracy_verdict import accuracy_points
from recbench.reporting.views.study.memorization_verdict import memorization_points
from recbench.reporting.views.study.notes import first_look
from recbench.reporting.wording import counted, level, listed, named, signed

_NAMED_ONE_BY_ONE = 3
# For an effect above zero, below it, of exactly zero, and lost in noise.
_MOVED = ("rose", "fell", "stayed exactly the same", "did not clearly change")
_REMOVED = ("removed inflation", "added inflation", "removed none", "removed no clear inflation")
_COST = ("cost AUC", "had a negative cost (a gain)", "cost nothing", "had no clear cost")


def verdict(analysis: Analysis) -> list[str]:
    return [": ".join(filter(None, [about, " ".join(own)])) for about, own in points(analysis)]


def points(analysis: Analysis) -> list[tuple[str, list[str]]]:
    """The verdict's sentences, under what they are about."""
    found = [("", [warning]) for warning in first_look(analysis)]
    for setting, own in groupby(analysis.headlines, lambda effect: effect.condition.setting):
        boards = (each for each in analysis.leaderboards if each.setting == setting and each.swaps)
        found.append((setting, [*_about_leak(list(own)), *map(_about_order, boards)]))
    guarded = [each for each in analysis.mitigations if each.metric == "auc"]
    for name in dict.fromkeys(each.mitigation for each in guarded):
        found.append(
            (f"Mitigation {name}", _about_guard([g for g in guarded if g.mitigation == name]))
        )
    found += memorization_points(analysis.audits, analysis.trends)
    return [*found, *accuracy_points(analysis.accuracy)]


def _about_leak(effects: list[Effect]) -> list[str]:
    metric, condition = effects[0].metric, effects[0].condition
    overall = [effect for effect in effects if effect.slice == "all"]
    if condition.document.get("reseeded"):
        moves = (f"{level(_typical(e), metric)} for {e.condition.model}" for e in overall)
        return [f"Another seed alone typically moves {named(metric)} by {listed(moves)}."]
    clauses = []
    for rows in ("seen", WOULD_BE_SEEN, "all"):
        if own := [effect for effect in effects if effect.slice == rows]:
            clauses.append(f"{named(metric)} on {rows} rows {_changes(own, _MOVED)}.")
    return clauses


def _changes(effects: Sequence[Effect], words: tuple[str, str, str, str]) -> str:
    up, down, nothing, unclear = words
    kinds: dict[str, list[Effect]] = {}
    for effect in effects:
        if effect.delta.ci is None:
            kind = "cannot be judged"
        elif effect.delta.ci == (0, 0):
            kind = nothing
        elif _spans_zero(effect):
            kind = unclear
        else:
            kind = up if effect.delta.ci[0] > 0 else down
            kind += "" if effect.is_clear else ", though not beyond Holm's correction,"
        kinds.setdefault(kind, []).append(effect)
    return "; ".join(f"{kind} for {_models(own)}" for kind, own in kinds.items())


def _models(effects: list[Effect]) -> str:
    first, names = effects[0], [effect.condition.model for effect in effects]
    metric, deltas = first.metric, [effect.delta for effect in effects]
    if first.delta.ci in (None, (0, 0)):
        return listed(names)
    if len(effects) > _NAMED_ONE_BY_ONE:
        values = [delta.value or 0 for delta in deltas]
        text = f"{listed(names)} ({signed(min(values), metric)} to {signed(max(values), metric)})"
    else:
        sizes = (_size(delta, metric) for delta in deltas)
        text = listed(f"{name} {size}" for name, size in zip(names, sizes, strict=True))
    if _spans_zero(first) and (limit := max(delta.detectable or 0 for delta in deltas)):
        text += f", where {level(limit, metric)} could have been detected"
    if any(effect.is_small for effect in effects):
        text += f", on fewer than {SMALLEST_SLICE} users"
    return text


def _spans_zero(effect: Effect) -> bool:
    return effect.delta.ci is not None and effect.delta.ci[0] <= 0 <= effect.delta.ci[1]


def _size(delta: Estimate, metric: str) -> str:
    assert delta.ci
    value, low, high = (signed(each, metric) for each in (delta.value, *delta.ci))
    return f"({value}, interval {low} to {high})"


def _typical(effect: Effect) -> float | None:
    """The root mean square over seeds."""
    if effect.delta.value is None:
        return None
    return float(np.sqrt(np.mean(np.square(np.array(effect.delta.per_seed, float)))))


def _about_order(board: Leaderboard) -> str:
    clear = [f"{swap.overtaker} overtakes {swap.leader}" for swap in board.swaps if swap.is_clear]
    swapped = f"{counted(len(board.swaps), 'pair')} of models changed places"
    beyond = f"Beyond noise, {listed(clear)}" if clear else "No change exceeds noise"
    return f"{swapped} (Kendall's tau {board.tau:.2f}). {beyond}."


def _about_guard(guarded: list[Mitigated]) -> list[str]:
    sentences = []
    for setting, group in groupby(guarded, lambda each: each.condition.setting):
        own = list(group)
        if removed := [each.effects["removed"] for each in own if each.share is not None]:
            sentences.append(f"Under {setting} it {_changes(removed, _REMOVED)}.")
        if spared := [each.condition.model for each in own if each.share is None]:
            sentences.append(f"For {listed(spared)}, {setting} gave no clear inflation to remove.")
        sentences.append(
            f"In the clean arm it {_changes([e.effects['cost'] for e in own], _COST)}."
        )
    return sentences
