"""What a report shows and says about one model that was tuned for several lengths."""

from collections.abc import Iterator, Sequence
from functools import partial

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.doses import TuningCurve
from recbench.analysis.effects import Effect
from recbench.reporting.blocks import Cell, Figure, Groups, Section, Table
from recbench.reporting.figures import doses as figures
from recbench.reporting.formatting import between, counted, level, named, sized, whole_percent
from recbench.reporting.views.study.accuracy import score_cell
from recbench.reporting.views.study.tables import delta_cell, effects_caption

_ROWS = ("seen", "all")
_FIGURE = (
    "Seen rows are the scored rows that leaked. The effect after the shortest tuning counts as "
    "100%. Each panel has its own scale."
)
_EFFECTS = (
    "Δ is dirty − clean, and seen rows are those that leaked. Bold survives Holm's correction "
    "across the report's effects by exposure in this metric. The share left is Δ divided by Δ "
    "after the shortest tuning, and is given only if that one's interval lies above zero."
)
_SCORES = (
    "Intervals are 95%. A model that keeps its best checkpoint may have used fewer epochs than it "
    "was given. Named lines give other models' scores with no leak."
)


def tuning_section(curves: Sequence[TuningCurve]) -> Section:
    figure = Figure("tuning", _FIGURE, partial(figures.tuning, curves))
    return Section("Length of tuning", [figure, _table(curves)] if curves else [])


def tuning_points(curves: Sequence[TuningCurve]) -> Iterator[tuple[str, list[str]]]:
    for curve in curves:
        if sentences := [*_what_is_left(curve), *_best(curve)]:
            yield f"Length of tuning, {curve.title}", sentences


def _table(curves: Sequence[TuningCurve]) -> Table:
    slices = [rows for rows in _ROWS if any(rows in curve.points for curve in curves)]
    parts = [part for part in figures.PARTS if any(part in curve.clean for curve in curves)]
    groups, shown = Groups(), list[Effect]()
    for curve in curves:
        lines = groups[f"{curve.title}: {named(curve.metric)}"]
        for epochs in curve.epochs:
            cells: list[Cell | str] = [f"{epochs:g}"]
            for rows in slices:
                effect = curve.points.get(rows, {}).get(epochs)
                share = whole_percent(curve.share_left(rows, epochs))
                cells += [delta_cell(effect), share] if effect else ["", ""]
                shown += [effect] if effect else []
            lines.append([*cells, *(_clean(curve, part, epochs) for part in parts)])
        levels = {part: figures.reference_levels(curve, part) for part in parts}
        for name in dict.fromkeys(name for own in levels.values() for name in own):
            scores = (
                level(own[name], curve.metric) if name in own else "" for own in levels.values()
            )
            lines.append([name, *[""] * 2 * len(slices), *scores])
    headings = ["Epochs", *(each for rows in slices for each in (f"Δ, {rows} rows", "Share left"))]
    headings += [f"Clean, {figures.PARTS[part]}" for part in parts]
    caption = effects_caption([_EFFECTS] * bool(slices) + [_SCORES], shown)
    return Table("By length of tuning", caption, headings, groups)


def _clean(curve: TuningCurve, part: str, epochs: float) -> Cell:
    if not (score := curve.clean.get(part, {}).get(epochs)):
        return Cell()
    cell = score_cell(score)
    below = [*cell.below, counted(len(score.condition.runs), "seed")]
    if part == "valid" and epochs == curve.best:
        below.append(figures.best_label(curve))
    return Cell(cell.text, tuple(below))


def _what_is_left(curve: TuningCurve) -> Iterator[str]:
    rows = next((rows for rows in _ROWS if len(curve.points.get(rows, ())) > 1), None)
    if rows is None:
        return
    (fewest, first), *_, (most, last) = curve.points[rows].items()
    cause = "Another seed" if curve.first.result.reseeded else "The leak"
    text = (
        f"{cause} changes {named(curve.metric)} on {rows} rows by "
        f"{_change(first)} after {_epochs(fewest)}, and by {_change(last)} after {most:g}"
    )
    if (share := curve.share_left(rows, most)) is None:
        yield f"{text}; with no clear rise at first, no share can be said to be left."
    elif share <= 0:
        yield f"{text}, so {'no clear rise is left' if last.spans_zero else 'it is now a fall'}."
    else:
        doubt = " and within noise" * last.spans_zero
        yield f"{text}, which is {whole_percent(share)} as much{doubt}."


def _best(curve: TuningCurve) -> Iterator[str]:
    if (best := curve.best) is None:
        return
    text = f"On validation rows the clean model is best after {_epochs(best)}: "
    yield text + _against_baseline(curve.clean["valid"][best])
    if curve.is_unconverged:
        yield "That is the longest tuning tried, so it is not shown to have converged."
    inner = sorted(curve.doses.values())[1:-1]
    if best in inner and (share := curve.share_left("seen", best)) is not None:
        effect = _change(curve.points["seen"][best])
        yield f"There the effect on seen rows is {effect}, or {whole_percent(share)} of the first."


def _against_baseline(score: Accuracy) -> str:
    metric, lead = score.metric, score.lead
    return (
        f"{named(metric)} is {level(score.value, metric)} ({between(score.ci, metric)}), against "
        f"{score.baseline_name}'s {level(score.baseline, metric)}, a difference of "
        f"{sized(lead.value, lead.ci, metric)}."
    )


def _change(effect: Effect) -> str:
    return sized(effect.delta.value, effect.delta.ci, effect.metric)


def _epochs(number: float) -> str:
    return f"{number:g} epoch{'s' * (number != 1)}"
