"""The sentences at the head of a report. They say what does not survive Holm's correction."""

from collections.abc import Iterator, Sequence

from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import Effect
from recbench.analysis.leaderboards import Leaderboard
from recbench.analysis.mitigations import Mitigated
from recbench.core.grouping import group_by
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.metrics.seeds import LEVEL, SMALLEST_SLICE, Estimate
from recbench.reporting import formatting
from recbench.reporting.blocks import Section, Text
from recbench.reporting.formatting import (
    counted,
    level,
    listed,
    named,
    signed,
    signed_between,
    sized,
)
from recbench.reporting.views.study.accuracy import accuracy_points
from recbench.reporting.views.study.memorization_verdict import memorization_points
from recbench.reporting.views.study.notes import warnings
from recbench.reporting.views.study.tuning import tuning_points

_NAMED_ONE_BY_ONE = 3
_NO_CLEAR_SWAP = "In no such pair is the order clear in both arms, after Holm's correction"
# For an effect above zero, below it, of exactly zero, and lost in noise.
_MOVED = ("rose", "fell", "stayed exactly the same", "did not clearly change")
_REMOVED = ("removed inflation", "added inflation", "removed none", "removed no clear inflation")
_COST = ("cost AUC", "had a negative cost (a gain)", "cost nothing", "had no clear cost")


def title(analysis: Analysis) -> str:
    data = dict.fromkeys(result.dataset for result in analysis.results)
    counts = {"run": len(analysis.runs), "audit": len(analysis.audited)}
    has_leak = any(each.has_leak for each in analysis.conditions)
    about = "Leakage" if has_leak else "Memorization" if analysis.audits else "Accuracy"
    sources = listed(counted(count, noun) for noun, count in counts.items() if count)
    return f"{about} on {', '.join(data)}, from {sources}"


def verdict(analysis: Analysis) -> list[str]:
    return [*warnings(analysis), *(f"{about}: {' '.join(own)}" for about, own in _points(analysis))]


def verdict_section(analysis: Analysis) -> Section:
    texts = [Text(warning, "strong") for warning in warnings(analysis)]
    for about, sentences in _points(analysis):
        texts += [Text(about, "strong"), *(Text(sentence, "item") for sentence in sentences)]
    return Section("", texts, style="verdict")


def _points(analysis: Analysis) -> Iterator[tuple[str, list[str]]]:
    """The verdict's sentences, under what they are about."""
    for setting, own in group_by(analysis.headlines, lambda each: each.condition.setting).items():
        # Where no score moved at all, no order did.
        has_moved = any(effect.delta.ci != (0, 0) for effect in own if effect.slice == "all")
        boards = (each for each in analysis.leaderboards if each.setting == setting and has_moved)
        yield setting, [*_about_leak(own), *(said for b in boards for said in _about_order(b))]
    yield from tuning_points(analysis.tunings)
    in_auc = (each for each in analysis.mitigations if each.metric == "auc")
    for name, mitigated in group_by(in_auc, lambda each: each.mitigation).items():
        yield f"Mitigation {name}", list(_about_mitigation(mitigated))
    yield from memorization_points(analysis)
    yield from accuracy_points(analysis.accuracy)


def _about_leak(effects: list[Effect]) -> list[str]:
    metric, slices = effects[0].metric, group_by(effects, lambda effect: effect.slice)
    if effects[0].condition.result.reseeded:
        moves = (f"{level(e.typical, metric)} for {e.condition.model}" for e in slices["all"])
        return [f"Another seed alone typically moves {named(metric)} by {listed(moves)}."]
    shown = (rows for rows in ("seen", WOULD_BE_SEEN, "all") if rows in slices)
    return [f"{named(metric)} on {rows} rows {_changes(slices[rows], _MOVED)}." for rows in shown]


def _changes(effects: Sequence[Effect], words: tuple[str, str, str, str]) -> str:
    up, down, nothing, unclear = words

    def kind(effect: Effect) -> str:
        if effect.delta.ci is None:
            return "cannot be judged"
        if effect.spans_zero:
            return nothing if effect.delta.ci == (0, 0) else unclear
        doubt = "" if effect.is_clear else ", though not beyond Holm's correction,"
        return (up if effect.delta.ci[0] > 0 else down) + doubt

    return "; ".join(f"{said} for {_models(own)}" for said, own in group_by(effects, kind).items())


def _models(effects: list[Effect]) -> str:
    first, names = effects[0], [effect.condition.model for effect in effects]
    metric, deltas = first.metric, [effect.delta for effect in effects]
    if first.delta.ci in (None, (0, 0)):
        return listed(names)
    if len(effects) > _NAMED_ONE_BY_ONE:
        values = [delta.value or 0 for delta in deltas]
        least, most = (signed(end(values), metric) for end in (min, max))
        text = f"{listed(names)} (each between {least} and {most})"
    else:
        sizes = (_size(delta, metric) for delta in deltas)
        text = listed(f"{name} {size}" for name, size in zip(names, sizes, strict=True))
    if first.spans_zero and (limit := max(delta.detectable or 0 for delta in deltas)):
        text += f", where {level(limit, metric)} could have been detected"
    if any(effect.is_small for effect in effects):
        text += f", on fewer than {SMALLEST_SLICE} users"
    return text


def _size(delta: Estimate, metric: str) -> str:
    return f"({signed(delta.value, metric)}, interval {signed_between(delta.ci, metric)})"


def _about_order(board: Leaderboard) -> Iterator[str]:
    clean, dirty = (lead.model for lead in board.winners.values())
    change = f"stays {clean}" if clean == dirty else f"changes from {clean} to {dirty}"
    if clean != dirty and not all(lead.is_clear for lead in board.winners.values()):
        change += ", but not both leads are clear"
    seeds = f"{board.changes} of {counted(len(board.seeds), 'seed')}"
    yield f"On average the winner {change}. Seed by seed, it changes in {seeds}."
    second = "With another seed" if board.is_reseeded else "Dirty"
    yield f"Clean, {_about_lead(board, 'clean')}. {second}, {_about_lead(board, 'dirty')}."
    if board.swaps:
        clear = [f"{s.overtaker} overtakes {s.leader}" for s in board.swaps if s.is_clear]
        beyond = f"Beyond noise, {listed(clear)}" if clear else _NO_CLEAR_SWAP
        swapped = f"{counted(len(board.swaps), 'pair')} of models changed places"
        yield f"{swapped} (Kendall's tau {formatting.hundredths(board.tau)}). {beyond}."


def _about_lead(board: Leaderboard, arm: str) -> str:
    lead = board.winners[arm]
    if lead.size.value == 0:
        return f"{lead.model} ties with {lead.rival}"
    if lead.p is None:
        doubt = "which cannot be judged"
    elif lead.p >= LEVEL:
        doubt = "which is within noise"
    else:
        doubt = "which is beyond noise" if lead.is_clear else "though not beyond Holm's correction"
    size = sized(lead.size.value, lead.size.ci, board.metric)
    return f"{lead.model} leads {lead.rival} by {size}, {doubt}"


def _about_mitigation(mitigated: list[Mitigated]) -> Iterator[str]:
    for setting, own in group_by(mitigated, lambda each: each.condition.setting).items():
        if removed := [each.effects["removed"] for each in own if each.share is not None]:
            yield f"Under {setting} it {_changes(removed, _REMOVED)}."
        if spared := [each.condition.model for each in own if each.share is None]:
            yield f"For {listed(spared)}, {setting} gave no clear inflation to remove."
        yield f"In the clean arm it {_changes([each.effects['cost'] for each in own], _COST)}."
