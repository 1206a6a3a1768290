"""The figures about leaks."""

from collections.abc import Sequence
from typing import Any

from recbench.analysis.conditions import ARMS, Condition
from recbench.analysis.confidence import Calibration
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.analysis.leaderboards import Leaderboard
from recbench.core.grouping import group_by
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.reporting.figures.canvas import Canvas, Panel, shortened, wrapped
from recbench.reporting.figures.marks import (
    DIRTY,
    FAINT,
    LOOKS,
    draw_estimate,
    draw_seeds,
    name_lines,
)
from recbench.reporting.formatting import level, named

_PANELS = {"all": "All rows", "seen": "Seen rows", "unseen": "Unseen rows", EXPOSURE: "Exposure"}
_FEWEST_IN_A_BIN = 10


def forest(effects: Sequence[Effect], canvas: Canvas) -> None:
    """A panel for each slice. A control's would-be-seen rows stand with the seen ones."""
    lines: list[Condition | str] = []
    for condition in dict.fromkeys(effect.condition for effect in effects):
        lines += [condition] if condition.setting in lines else [condition.setting, condition]
    slices = group_by(effects, lambda e: "seen" if e.slice == WOULD_BE_SEEN else e.slice)
    shown = {title: slices[name] for name, title in _PANELS.items() if name in slices}
    panels = canvas.panels(list(shown), len(shown), 1.0 + 0.3 * len(lines))
    for panel, own in zip(panels, shown.values(), strict=True):
        for effect in own:
            _draw_effect(panel, effect, lines.index(effect.condition))
        panel.axvline(0, color=FAINT, linewidth=0.8)
        _label_lines(panel, lines, is_labelled=canvas.narrow or panel is panels[0])
        panel.locator_params(axis="x", nbins=3)
    canvas.figure.supxlabel(f"Dirty − clean {named(effects[0].metric)}", fontsize=10)


def _draw_effect(panel: Panel, effect: Effect, at: int) -> None:
    delta, marker = effect.delta, "s" if effect.slice == WOULD_BE_SEEN else "o"
    if len(delta.per_seed) > 1:
        draw_seeds(panel, at, delta.per_seed)
    fill = None if effect.is_clear else "white"
    draw_estimate(panel, at, delta.value, delta.ci, marker=marker, mfc=fill)


def _label_lines(panel: Panel, lines: list[Condition | str], is_labelled: bool) -> None:
    """Headings run across the panel, so that long ones take no room from the plot."""
    models = ["" if isinstance(each, str) else each.model for each in lines]
    name_lines(panel, [model.replace(" on ", "\non ") for model in models], is_labelled)
    # Above the later panels, over which a heading may reach.
    panel.set_zorder(is_labelled)
    place = panel.figure.transFigure, panel.transData
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    style: Any = {"weight": "bold", "size": 9, "va": "center", "bbox": backing}
    for at, line in enumerate(lines):
        if is_labelled and isinstance(line, str):
            heading = shortened(line, int(12 * panel.figure.bbox.width / panel.figure.dpi))
            panel.annotate(heading, (0.012, at), xycoords=place, in_layout=False, **style)


def rank_changes(boards: Sequence[Leaderboard], canvas: Canvas) -> None:
    height = 1.0 + 0.33 * max(len(board.scores["clean"]) for board in boards)
    panels = canvas.panels([board.setting for board in boards], 2, height)
    for board, panel in zip(boards, panels, strict=True):
        clear = {m for swap in board.swaps if swap.is_clear for m in (swap.leader, swap.overtaker)}
        for model in board.order("clean"):
            places = [board.order(arm).index(model) for arm in ARMS]
            panel.plot([0, 1], places, "o-", color=DIRTY if model in clear else FAINT, ms=4)
            clean, dirty = (level(board.scores[arm][model], board.metric) for arm in ARMS)
            # Options stand below the name, or they would leave the lines no room.
            name, _, options = model.partition(" on ")[0].partition(" (")
            below = f"\n{wrapped(f'({options}', 22)}" if options else ""
            style: Any = {"va": "center", "size": 9, "linespacing": 1.0}
            panel.text(-0.08, places[0], f"{name}  {clean}{below}", ha="right", **style)
            panel.text(1.08, places[1], f"{dirty}  {name}{below}", ha="left", **style)
        panel.set(xlim=(-0.05, 1.05), ylim=(len(board.scores["clean"]) - 0.5, -0.5), yticks=[])
        panel.set_xticks([0, 1], ARMS)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)


def reliability(calibrations: Sequence[Calibration], canvas: Canvas) -> None:
    panels = canvas.panels([""] * len(calibrations), 4, 2.2, narrow_columns=2)
    for each, panel in zip(calibrations, panels, strict=True):
        panel.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, linestyle=":")
        for arm, curve in each.curves.items():
            bins = curve[curve["rows"] >= _FEWEST_IN_A_BIN]
            panel.plot(bins["confidence"], bins["liked"], label=arm, **LOOKS[arm])
        panel.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        panel.tick_params(labelsize=8)
        title = wrapped(f"{each.condition.model}, {each.condition.setting}", 22)
        panel.set_title(title, fontsize=8)
    panels[0].legend(frameon=False, fontsize=8, loc="upper left")
    canvas.figure.supxlabel("Confidence in a like", fontsize=10)
    canvas.figure.supylabel("Share of likes", fontsize=10)
