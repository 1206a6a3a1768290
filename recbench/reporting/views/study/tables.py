"""The tables about leaks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from recbench.analysis.analysis import Analysis
from recbench.analysis.conditions import ARMS, Condition
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.analysis.leaderboards import Leaderboard
from recbench.analysis.published import paper
from recbench.core.grouping import group_by
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.metrics.seeds import SMALLEST_SLICE
from recbench.reporting import formatting
from recbench.reporting.blocks import Block, Cell, Groups, Table, fold_rest
from recbench.reporting.formatting import between, counted, level, named, signed, signed_between

_HOW_TO_READ = (
    "Δ is dirty − clean, with its 95% interval. Bold survives Holm's correction across this table."
)
_EXPLAINED = {
    EXPOSURE: "Exposure is Δseen − Δunseen.",
    WOULD_BE_SEEN: "Would-be-seen rows are those that in-domain leaks with the same seed.",
    "hinted": "Hinted rows stand in a leaked history, and rank against unseen dislikes.",
    "popular items": "Popular items are the fifth of the scored items with most training rows.",
    "cold users": "Cold users have no training row.",
}
_LOSS = "Lower is better, so a leak that flatters a model gives a negative Δ."
_OF_LISTS = "A slice holds the lists of the users who have a target in it."


def effects(analysis: Analysis, family: str) -> list[Block]:
    # With no leak there is no exposure, and all rows stand under Accuracy.
    shown = (e for e in analysis.effects if e.condition.has_leak or family != EXPOSURE)
    metrics = group_by((e for e in shown if e.family == family), lambda effect: effect.metric)
    return fold_rest(_effect_table(own, analysis) for own in metrics.values())


def _effect_table(effects: list[Effect], analysis: Analysis) -> Table:
    metric, groups = effects[0].metric, Groups()
    slices = sorted(dict.fromkeys(e.slice for e in effects), key=lambda name: name == EXPOSURE)
    for condition, own in group_by(effects, lambda effect: effect.condition).items():
        cells = {effect.slice: _with_levels(effect) for effect in own}
        groups[condition.setting].append([_name(condition), *(cells.get(s, "") for s in slices)])
    how = _HOW_TO_READ if any(e.condition.has_leak for e in effects) else "With 95% intervals."
    caption = [how, *(text for name, text in _EXPLAINED.items() if name in slices)]
    caption += [_LOSS] * (metric in analysis.lower_is_better)
    if metric in analysis.further and analysis.further[metric].needs == "lists":
        caption.append(_OF_LISTS)
    title = f"{named(metric)} by {'exposure' if effects[0].family == EXPOSURE else 'kind of row'}"
    return Table(
        title, effects_caption(caption, effects), ["Model", *map(str.capitalize, slices)], groups
    )


def verbatim(analysis: Analysis) -> Table:
    effects, groups = [each for each in analysis.effects if each.family == "verbatim"], Groups()
    for effect in effects:
        backbone = PurePath(effect.condition.result.backbone or "").name
        name = Cell(effect.slice, (backbone, f"{effect.rows:,.0f} a seed"))
        rates = (level(rate, effect.metric) for rate in (effect.clean, effect.dirty))
        groups[effect.condition.setting].append([name, *rates, delta_cell(effect)])
    is_labelled = any(e.condition.facts["leak"].get("template") == "labelled" for e in effects)
    guessing = "A labelled record's target is Yes or No, so guessing gets many. " * is_labelled
    caption = (
        "The share of scored rows' records that a backbone, before any tuning, continues with "
        f"just their target. {guessing}Read the leaked rate against the unleaked one. "
        f"{_HOW_TO_READ}"
    )
    headings = ["Records", "Clean", "Dirty", "Δ"]
    return Table("Verbatim completion", effects_caption([caption], effects), headings, groups)


def winners(boards: Sequence[Leaderboard]) -> Table:
    def winner(board: Leaderboard, arm: str) -> Cell:
        lead, metric = board.winners[arm], board.metric
        score = f"{named(metric)} {level(board.scores[arm][lead.model], metric)}"
        ahead = f"{signed(lead.size.value, metric)} over {lead.rival}"
        first = f"first in {board.seeds_won(arm)} of {len(board.seeds)}"
        below = score, ahead, signed_between(lead.size.ci, metric), first
        return Cell(lead.model, below, lead.is_clear)

    lines: list[list[Cell | str]] = [
        [b.setting, *(winner(b, arm) for arm in ARMS), f"{b.changes} of {len(b.seeds)}"]
        for b in boards
    ]
    caption = (
        "The model with the best mean on all rows, its lead with a 95% interval that is paired by "
        "user and seed, and the seeds in which it comes first. Bold leads every other model beyond "
        "noise, after Holm's correction across all pairs; its lead is that over the runner-up. "
        "Otherwise the lead is over the best model that is not clearly behind."
    )
    headings = ["Leak", "Clean winner", "Dirty winner", "Seeds with a new winner"]
    return Table("Winners", caption, headings, {"": lines})


def leaderboards(boards: Sequence[Leaderboard]) -> Table:
    groups = Groups()
    for board in boards:
        tau = formatting.hundredths(board.tau)
        heading = f"{board.setting}: {named(board.metric)}, Kendall's tau {tau}"
        heading += " " * sum(other.strip() == heading for other in groups)
        for model in board.order("clean"):
            passed = [s.leader for s in board.swaps if s.overtaker == model and s.is_clear]
            scores = {arm: level(board.scores[arm][model], board.metric) for arm in ARMS}
            ranked = (f"{score} (#{board.rank(arm, model)})" for arm, score in scores.items())
            groups[heading].append([model, *ranked, ", ".join(passed) or "none"])
    caption = (
        "Scores on all rows, over the seeds that the models share. One model overtakes another "
        "beyond noise if it clearly trails when clean and clearly leads when dirty, after Holm's "
        "correction across the leaderboard's pairs."
    )
    return Table("Leaderboards", caption, ["Model", "Clean", "Dirty", "Clearly overtakes"], groups)


def mitigations(analysis: Analysis) -> Iterator[Table]:
    for metric, own in group_by(analysis.mitigations, lambda each: each.metric).items():
        groups = Groups()
        for each in own:
            counts, share = each.counts, formatting.whole_percent(each.share)
            details = [f"{counts['seen_kept']:,.0f} seen"]
            if counts["records_dropped"]:
                details.append(f"{counts['records_dropped']:,.0f} records dropped")
            name = Cell(each.mitigation, (counted(each.seeds, "seed"),))
            kept = Cell(f"{counts['rows_kept']:,.0f}", tuple(details))
            cells = [delta_cell(each.effects[kind]) for kind in ("cost", "inflation", "removed")]
            heading = f"{each.condition.model}, {each.condition.setting}"
            groups[heading].append([name, kept, *cells, share])
        change = "gains" if metric in analysis.lower_is_better else "loses"
        caption = [
            f"Cost is the {named(metric)} that the clean model {change}, also through a change of "
            "rows. Inflation is the leak's effect on all rows, with no mitigation. Removed is the "
            "inflation less what is left on the rows that both arms retain, and its share is "
            "given only where the inflation's interval lies above zero. Seen rows are those that "
            "leaked. Intervals are 95%. Bold survives Holm's correction across costs and removals."
        ]
        caption += ["Lower is better, so inflation is a fall."] * (change == "gains")
        effects = [effect for each in own for effect in each.effects.values()]
        headings = ["Mitigation", "Rows kept", "Cost", "Inflation", "Removed", "Share"]
        title = f"Mitigations, in {named(metric)}"
        yield Table(title, effects_caption(caption, effects), headings, groups)


def calibration(analysis: Analysis) -> Table:
    groups = Groups()
    for each in analysis.calibrations:
        cells = (_arrow(own["clean"], own["dirty"], "") for own in (each.error, each.sureness))
        groups[each.condition.setting].append([_name(each.condition), *cells])
    caption = (
        "Clean → dirty, on all rows. Confidence is the sigmoid of a score. The error is the mean "
        "gap between confidence and the share of likes, in ten bins. Sureness is the mean "
        "confidence in the preferred answer."
    )
    return Table("Calibration", caption, ["Model", "Calibration error", "Sureness"], groups)


def published(analysis: Analysis) -> Iterator[Table]:
    for metric, own in group_by(analysis.published, lambda each: each.metric).items():
        groups = Groups()
        for each in own:
            line, ours, (clean, dirty) = each.line, each.ours, each.line[metric]
            name = Cell(ours.condition.model if ours else line["model"], (f"{line['slice']} rows",))
            below = f"{clean:.4f} → {dirty:.4f}", *each.source.split(": ")
            theirs = Cell(signed(dirty - clean, metric), below)
            heading = ours.condition.setting if ours else line["leak"]
            groups[heading].append([name, _with_levels(ours) if ours else "not run", theirs])
        caption = [
            f"The published figures are those of “{paper()['paper']}”: one seed, and no intervals.",
            paper()["warnings"],
            "Where our data, backbone or template differs, only the direction can be compared.",
        ]
        effects = [each.ours for each in own if each.ours]
        title = f"{named(metric)} beside the published figures"
        yield Table(
            title, effects_caption(caption, effects), ["Model", "Our Δ", "Published Δ"], groups
        )


def _name(condition: Condition) -> Cell:
    return Cell(condition.model, (counted(len(condition.runs), "seed"),))


def _with_levels(effect: Effect) -> Cell:
    if not effect.condition.has_leak:
        return Cell(level(effect.clean, effect.metric), (between(effect.clean_ci, effect.metric),))
    cell, levels = delta_cell(effect), _arrow(effect.clean, effect.dirty, effect.metric)
    below = *cell.below[:1], levels, *cell.below[1:]
    return cell if effect.clean is None else replace(cell, below=below)


def delta_cell(effect: Effect) -> Cell:
    delta, metric, below = effect.delta, effect.metric, []
    if delta.ci is None:
        below += ["no interval"] * (delta.value is not None)
    elif delta.ci[0] == delta.ci[1]:
        below += ["in every draw"] * bool(delta.value)
    else:
        below.append(signed_between(delta.ci, metric, effect.is_small))
        below += [f"detects {level(delta.detectable, metric)}"] * effect.spans_zero
    return Cell(signed(delta.value, metric), tuple(below), effect.is_clear)


def _arrow(clean: float | None, dirty: float | None, metric: str) -> str:
    return f"{level(clean, metric)} → {level(dirty, metric)}"


def effects_caption(sentences: list[str], effects: Sequence[Effect]) -> str:
    if any(effect.spans_zero and effect.delta.detectable for effect in effects):
        sentences.append(
            "Where an interval spans zero, “detects” is the effect that would have put it clear of "
            "zero 80% of the time."
        )
    if any(effect.is_small for effect in effects):
        sentences.append(formatting.few_users_note(SMALLEST_SLICE))
    return " ".join(sentences)
