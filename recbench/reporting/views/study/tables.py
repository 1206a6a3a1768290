"""The tables about leaks."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from recbench.analysis.accuracy import score_interval
from recbench.analysis.analysis import Analysis
from recbench.analysis.conditions import Condition
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.analysis.leaderboards import ARMS, Leaderboard
from recbench.analysis.published import paper
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.metrics.seeds import SMALLEST_SLICE
from recbench.reporting.blocks import Cell, Table
from recbench.reporting.shares import between
from recbench.reporting.wording import FEW_USERS_MARK, UNDEFINED, counted, level, named, signed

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


def effect_tables(analysis: Analysis, family: str) -> list[Table]:
    effects = [effect for effect in analysis.effects if effect.family == family]
    # With no leak there is no exposure, and all rows stand under Accuracy.
    effects = [effect for effect in effects if effect.condition.has_leak or family != EXPOSURE]
    return [
        _effect_table([effect for effect in effects if effect.metric == metric], family)
        for metric in dict.fromkeys(effect.metric for effect in effects)
    ]


def _effect_table(effects: list[Effect], family: str) -> Table:
    metric = effects[0].metric
    slices = sorted(dict.fromkeys(e.slice for e in effects), key=lambda name: name == EXPOSURE)
    found = {(effect.condition, effect.slice): effect for effect in effects}
    groups: dict[str, list[list[Cell]]] = {}
    for condition in dict.fromkeys(effect.condition for effect in effects):
        own = [found.get((condition, name)) for name in slices]
        line = [_name(condition), *(_with_levels(each) if each else Cell() for each in own)]
        groups.setdefault(condition.setting, []).append(line)
    how = _HOW_TO_READ if any(e.condition.has_leak for e in effects) else "With 95% intervals."
    caption = [how, *(text for name, text in _EXPLAINED.items() if name in slices)]
    title = f"{named(metric)} by {'exposure' if family == EXPOSURE else 'kind of row'}"
    return Table(title, _caption(caption, effects), ["Model", *map(str.capitalize, slices)], groups)


def verbatim_tables(analysis: Analysis) -> Iterator[Table]:
    effects = [effect for effect in analysis.effects if effect.family == "verbatim"]
    groups: dict[str, list[list[Cell]]] = {}
    for effect in effects:
        backbone = PurePath(effect.condition.document["backbone"]).name
        name = Cell(effect.slice, (backbone, f"{effect.rows:,.0f} a seed"))
        rates = (Cell(level(rate, effect.metric)) for rate in (effect.clean, effect.dirty))
        groups.setdefault(effect.condition.setting, []).append([name, *rates, _delta(effect)])
    caption = [
        "The share of scored rows' records that a backbone, before any tuning, continues with "
        "just their target. A labelled record's target is Yes or No, so guessing gets many: read "
        "the leaked rate against the unleaked one.",
        _HOW_TO_READ,
    ]
    if effects:
        headings = ["Records", "Clean", "Dirty", "Δ"]
        yield Table("Verbatim completion", _caption(caption, effects), headings, groups)


def leaderboard_table(boards: Sequence[Leaderboard]) -> Table:
    groups: dict[str, list[list[Cell]]] = {}
    for board in boards:
        tau = UNDEFINED if board.tau is None else f"{board.tau:.2f}"
        lines = []
        for model in sorted(board.scores["clean"], key=lambda model: board.rank("clean", model)):
            passed = [s.leader for s in board.swaps if s.overtaker == model and s.is_clear]
            scores = (
                f"{level(board.scores[arm][model], board.metric)} (#{board.rank(arm, model)})"
                for arm in ARMS
            )
            lines.append([Cell(model), *map(Cell, scores), Cell(", ".join(passed) or "none")])
        heading = f"{board.setting}: {named(board.metric)}, Kendall's tau {tau}"
        groups[heading + " " * sum(other.strip() == heading for other in groups)] = lines
    caption = (
        "Scores on all rows, over the seeds that the models share. One model overtakes another "
        "beyond noise if it clearly trails when clean and clearly leads when dirty, after Holm's "
        "correction across the leaderboard's pairs."
    )
    return Table("Leaderboards", caption, ["Model", "Clean", "Dirty", "Clearly overtakes"], groups)


def mitigation_tables(analysis: Analysis) -> Iterator[Table]:
    for metric in dict.fromkeys(each.metric for each in analysis.mitigations):
        own = [each for each in analysis.mitigations if each.metric == metric]
        groups: dict[str, list[list[Cell]]] = {}
        for each in own:
            counts, share = each.counts, UNDEFINED if each.share is None else f"{each.share:.0%}"
            details = [f"{counts['seen_kept']:,.0f} seen"]
            if counts["records_dropped"]:
                details.append(f"{counts['records_dropped']:,.0f} records dropped")
            cells = [_delta(each.effects[kind]) for kind in ("cost", "inflation", "removed")]
            kept = Cell(f"{counts['rows_kept']:,.0f}", tuple(details))
            line = [
                Cell(each.mitigation, (counted(each.seeds, "seed"),)),
                kept,
                *cells,
                Cell(share),
            ]
            groups.setdefault(f"{each.condition.model}, {each.condition.setting}", []).append(line)
        caption = [
            f"Cost is the {named(metric)} that the clean model loses, also through a change of "
            "rows. Removed is the inflation on all rows, less what is left on the rows that both "
            "arms retain. A share is given only where the inflation's interval lies above zero. "
            "Bold survives Holm's correction across costs and removals."
        ]
        effects = [effect for each in own for effect in each.effects.values()]
        headings = ["Mitigation", "Rows kept", "Cost", "Inflation", "Removed", "Share"]
        yield Table(
            f"Mitigations, in {named(metric)}", _caption(caption, effects), headings, groups
        )


def calibration_table(analysis: Analysis) -> Table:
    groups: dict[str, list[list[Cell]]] = {}
    for each in analysis.calibrations:
        cells = (Cell(_arrow(o["clean"], o["dirty"], "")) for o in (each.error, each.sureness))
        groups.setdefault(each.condition.setting, []).append([_name(each.condition), *cells])
    caption = (
        "Clean → dirty, on all rows. Confidence is the sigmoid of a score. The error is the mean "
        "gap between confidence and the share of likes, in ten bins. Sureness is the mean "
        "confidence in the preferred answer."
    )
    return Table("Calibration", caption, ["Model", "Calibration error", "Sureness"], groups)


def published_tables(analysis: Analysis) -> Iterator[Table]:
    for metric in dict.fromkeys(each.metric for each in analysis.published):
        groups: dict[str, list[list[Cell]]] = {}
        own = [each for each in analysis.published if each.metric == metric]
        for each in own:
            line, ours, (clean, dirty) = each.line, each.ours, each.line[metric]
            name = Cell(ours.condition.model if ours else line["model"], (f"{line['slice']} rows",))
            theirs = Cell(
                signed(dirty - clean, metric),
                (f"{clean:.4f} → {dirty:.4f}", *each.source.split(": ")),
            )
            cells = [name, _with_levels(ours) if ours else Cell("not run"), theirs]
            groups.setdefault(ours.condition.setting if ours else line["leak"], []).append(cells)
        caption = [
            f"The published figures are those of “{paper()['paper']}”: one seed, and no intervals.",
            paper()["cautions"],
            "Where our data, backbone or template differs, only the direction can be compared.",
        ]
        effects = [each.ours for each in own if each.ours]
        title = f"{named(metric)} beside the published figures"
        yield Table(title, _caption(caption, effects), ["Model", "Our Δ", "Published Δ"], groups)


def _name(condition: Condition) -> Cell:
    return Cell(condition.model, (counted(len(condition.runs), "seed"),))


def _with_levels(effect: Effect) -> Cell:
    if not effect.condition.has_leak:
        ci = score_interval(effect.arms["clean"], effect.delta.users, effect.condition.ranks)
        return Cell(level(effect.clean, effect.metric), (between(ci, effect.metric),))
    cell = _delta(effect)
    if effect.clean is None:
        return cell
    levels = _arrow(effect.clean, effect.dirty, effect.metric)
    return Cell(cell.text, (*cell.below[:1], levels, *cell.below[1:]), cell.is_strong)


def _delta(effect: Effect) -> Cell:
    delta, metric, below = effect.delta, effect.metric, []
    if delta.ci is None and delta.value is not None:
        below.append("no interval")
    elif delta.ci is not None and delta.ci[0] == delta.ci[1]:
        below += ["in every draw"] if delta.value else []
    elif delta.ci is not None:
        low, high = delta.ci
        mark = FEW_USERS_MARK if effect.is_small else ""
        below.append(f"{signed(low, metric)} to {signed(high, metric)}{mark}")
        if low <= 0 <= high:
            below.append(f"detects {level(delta.detectable, metric)}")
    return Cell(signed(delta.value, metric), tuple(below), effect.is_clear)


def _arrow(clean: float | None, dirty: float | None, metric: str) -> str:
    return f"{level(clean, metric)} → {level(dirty, metric)}"


def _caption(sentences: list[str], effects: Sequence[Effect]) -> str:
    if any(line.startswith("detects") for effect in effects for line in _delta(effect).below):
        sentences.append(
            "Where an interval spans zero, “detects” is the effect that would have put it clear of "
            "zero 80% of the time."
        )
    if any(effect.is_small for effect in effects):
        sentences.append(
            f"{FEW_USERS_MARK} Rests on under {SMALLEST_SLICE} users: may be too narrow."
        )
    return " ".join(sentences)
