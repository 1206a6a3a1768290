"""The figures that set a leak's effect against an amount: its dose, or the length of tuning."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

from recbench.analysis.doses import AXES, DoseCurve, TuningCurve
from recbench.reporting.figures.canvas import Canvas, Panel, wrapped
from recbench.reporting.figures.marks import (
    CLEAN,
    DIRTY,
    FAINT,
    INK,
    LOOKS,
    draw_line,
    mark_amounts,
)
from recbench.reporting.formatting import counted, named, whole_percent

PARTS = {"test": "test rows", "valid": "validation rows"}
_ROWS = {"seen": "seen (leaked) rows", "unseen": "unseen rows", "all": "all rows"}
_DASHES = (":", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))


def doses(curves: Sequence[DoseCurve], canvas: Canvas) -> None:
    panels = canvas.panels([curve.title for curve in curves], 2, 3.2)
    for curve, panel in zip(curves, panels, strict=True):
        _draw_effects(panel, curve, _ROWS)
        scale, unit = (100, "%") if curve.option.endswith("domain") else (1, "")
        mark_amounts(panel, {dose: f"{scale * dose:g}{unit}" for dose in curve.doses.values()})
        panel.set_xlabel(wrapped(AXES[curve.option], 40))
    canvas.legend("Means over seeds, with 95% intervals.")


def tuning(curves: Sequence[TuningCurve], canvas: Canvas) -> None:
    """A row for each curve: the leak's effect, and the clean score on each kind of row."""
    kinds = ["leak"] * any(curve.points for curve in curves)
    kinds += [part for part in PARTS if any(part in curve.clean for curve in curves)]
    places = [(curve, kind) for curve in curves for kind in kinds]
    panels = canvas.panels([""] * len(places), len(kinds), 2.9)
    names = (name for curve, kind in places for name in reference_levels(curve, kind))
    dashes = dict(zip(dict.fromkeys(names), cycle(_DASHES)))
    for (curve, kind), panel in zip(places, panels, strict=True):
        if kind == "leak" and curve.points:
            _draw_what_is_left(panel, curve)
            about = f"Leak: {curve.first.leak}"
            about += ", on validation rows" * (curve.scored == "valid")
        elif kind in curve.clean:
            _draw_clean(panel, curve, kind, dashes)
            about = f"Clean, {PARTS[kind]}"
        else:
            panel.set_visible(False)
            continue
        has_namesake = len({c.first.ground for c in curves if c.model == curve.model}) > 1
        name = f"{curve.model}, {curve.first.ground}" if has_namesake else curve.model
        title = f"{wrapped(name, 28)}\n{wrapped(about, 28)}"
        panel.set_title(title, fontsize=9, weight="bold")
        mark_amounts(panel, {epochs: f"{epochs:g}" for epochs in curve.epochs})
        panel.set_xlabel("Epochs of tuning")
        panel.locator_params(axis="y", nbins=5)
        panel.margins(y=0.12)
    canvas.legend(_how_to_read(curves))


def reference_levels(curve: TuningCurve, part: str) -> dict[str, float | None]:
    """The trivial baseline's score, and those of the other models that had no leak."""
    if not (scores := list(curve.clean.get(part, {}).values())):
        return {}
    others = {each.condition.model: each.value for each in curve.references[part]}
    return {f"{scores[0].baseline_name} (baseline)": scores[0].baseline} | others


def best_label(curve: TuningCurve) -> str:
    return "best, but the longest tried" if curve.is_unconverged else "best"


def _how_to_read(curves: Sequence[TuningCurve]) -> str:
    scores = (score for curve in curves for own in curve.clean.values() for score in own.values())
    fewest, *_, most = sorted([len(score.condition.runs) for score in scores])
    seeds = f"{fewest} to " * (fewest < most) + counted(most, "seed")
    has_shares = any(c.share_left("seen", min(c.doses.values())) for c in curves)
    shares = " Percentages say how much of the effect on seen rows is left."
    return f"Means of {seeds}, with 95% intervals.{shares * has_shares}"


def _draw_what_is_left(panel: Panel, curve: TuningCurve) -> None:
    _draw_effects(panel, curve, ("seen", "all"))
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
    style: Any = {"color": DIRTY, "size": 8, "ha": "center", "bbox": backing}
    for epochs, effect in curve.points.get("seen", {}).items():
        if (share := curve.share_left("seen", epochs)) is not None:
            top = effect.delta.ci[1] if effect.delta.ci else effect.delta.value or 0
            panel.annotate(
                whole_percent(share), (epochs, top), (4, 4), textcoords="offset points", **style
            )


def _draw_clean(panel: Panel, curve: TuningCurve, part: str, dashes: Mapping[str, Any]) -> None:
    points = {n: (s.value, s.ci) for n, s in curve.clean[part].items() if s.value is not None}
    draw_line(panel, points, "clean model", LOOKS["clean"])
    for name, value in reference_levels(curve, part).items():
        if value is not None:
            panel.axhline(value, color=INK, linewidth=0.9, linestyle=dashes[name], label=name)
    if part == "valid" and curve.best is not None:
        ring: Any = {"marker": "s" if curve.is_unconverged else "o", "ms": 11, "mfc": "none"}
        label = best_label(curve)
        panel.plot(curve.best, points[curve.best][0], ls="", color=CLEAN, label=label, **ring)
    panel.set_ylabel(named(curve.metric))


def _draw_effects(panel: Panel, curve: DoseCurve, slices: Iterable[str]) -> None:
    for name in (name for name in slices if name in curve.points):
        points = {at: (e.delta.value or 0, e.delta.ci) for at, e in curve.points[name].items()}
        draw_line(panel, points, _ROWS[name], LOOKS[name])
    panel.axhline(0, color=FAINT, linewidth=0.8)
    panel.set_ylabel(f"Dirty − clean {named(curve.first.result.headline)}")
