"""The figures about leaks."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from recbench.analysis.conditions import ARMS
from recbench.analysis.confidence import Calibration
from recbench.analysis.doses import AXES, DoseCurve
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.analysis.leaderboards import Leaderboard
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.reporting.figures.canvas import CLEAN, DIRTY, FAINT, INK, blank, entitle, grid
from recbench.reporting.formatting import level, named

_PANELS = {"all": "All rows", "seen": "Seen rows", "unseen": "Unseen rows", EXPOSURE: "Exposure"}
_SLICE_STYLES = {"seen": (DIRTY, "D"), "unseen": (CLEAN, "o"), "all": (INK, "s")}
_FEWEST_IN_A_BIN = 10


def forest(effects: Sequence[Effect], narrow: bool) -> Figure:
    """A panel for each slice. A control's would-be-seen rows stand with the seen ones."""
    lines: list[Any] = []
    for condition in dict.fromkeys(effect.condition for effect in effects):
        lines += [condition] if condition.setting in lines else [condition.setting, condition]
    slices = [name for name in _PANELS if any(_panel_of(each) == name for each in effects)]
    height = 0.85 + 0.24 * len(lines)
    figure = blank(narrow, height * len(slices) if narrow else height + 0.3)
    shape = (len(slices), 1) if narrow else (1, len(slices))
    panels = figure.subplots(*shape, sharey=not narrow, squeeze=False).ravel()
    for name, panel in zip(slices, panels, strict=True):
        for effect in (each for each in effects if _panel_of(each) == name):
            _draw_effect(panel, effect, lines.index(effect.condition))
        panel.axvline(0, color=FAINT, linewidth=0.8)
        panel.xaxis.set_major_locator(MaxNLocator(4))
        panel.set_title(_PANELS[name], fontsize=10, pad=8)
        panel.set_ylim(len(lines) - 0.4, -0.6)
        _label_lines(panel, lines, is_labelled=narrow or panel is panels[0])
    figure.supxlabel(f"Dirty − clean {named(effects[0].metric)}", fontsize=10)
    return figure


def _panel_of(effect: Effect) -> str:
    return "seen" if effect.slice == WOULD_BE_SEEN else effect.slice


def _draw_effect(panel: Axes, effect: Effect, at: int) -> None:
    delta = effect.delta
    if delta.value is None:
        return
    if len(delta.per_seed) > 1:
        seeds = np.array(delta.per_seed)
        panel.plot(seeds, np.full(len(seeds), at), "|", color=DIRTY, alpha=0.6, ms=8)
    if delta.ci:
        panel.plot(delta.ci, [at, at], color=INK, linewidth=1.3)
    marker = "s" if effect.slice == WOULD_BE_SEEN else "o"
    panel.plot(delta.value, at, marker, color=INK, ms=5, mfc=INK if effect.is_clear else "white")


def _label_lines(panel: Axes, lines: list[Any], is_labelled: bool) -> None:
    """Headings run across the panel, so that long ones take no room from the plot."""
    models = {at: line.model for at, line in enumerate(lines) if not isinstance(line, str)}
    panel.set_yticks(list(models), [name.replace(" on ", "\non ") for name in models.values()])
    panel.tick_params(axis="y", length=0, labelsize=7 if " on " in str(models) else 9)
    panel.spines[["top", "right", "left"]].set_visible(False)
    panel.grid(axis="y", color="#eaeef2")
    panel.set_axisbelow(True)
    if not is_labelled:
        return
    # Above the later panels, over which a heading may reach.
    panel.set_zorder(1)
    place = (panel.figure.transFigure, panel.transData)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for at, line in enumerate(lines):
        if isinstance(line, str):
            style: Any = {"weight": "bold", "size": 9, "va": "center", "bbox": backing}
            panel.annotate(line, (0.012, at), xycoords=place, in_layout=False, **style)


def rank_changes(boards: Sequence[Leaderboard], narrow: bool) -> Figure:
    height = 0.9 + 0.3 * max(len(board.scores["clean"]) for board in boards)
    figure, panels = grid(len(boards), 1 if narrow else 2, height, narrow)
    for board, panel in zip(boards, panels, strict=False):
        clear = {m for swap in board.swaps if swap.is_clear for m in (swap.leader, swap.overtaker)}
        orders = [sorted(board.scores[arm], key=lambda m: -board.scores[arm][m]) for arm in ARMS]
        for model in orders[0]:
            places = [order.index(model) for order in orders]
            panel.plot([0, 1], places, "o-", color=DIRTY if model in clear else FAINT, ms=4)
            clean, dirty = (level(board.scores[arm][model], board.metric) for arm in ARMS)
            name = model.partition(" on ")[0]
            panel.text(-0.08, places[0], f"{name}  {clean}", ha="right", va="center", size=9)
            panel.text(1.08, places[1], f"{dirty}  {name}", ha="left", va="center", size=9)
        panel.set(xlim=(-0.05, 1.05), ylim=(len(orders[0]) - 0.5, -0.5), yticks=[])
        panel.set_xticks([0, 1], ARMS)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
        entitle(panel, board.setting)
    return figure


def doses(curves: Sequence[DoseCurve], narrow: bool) -> Figure:
    figure, panels = grid(len(curves), 1 if narrow else 2, 3.2, narrow)
    for curve, panel in zip(curves, panels, strict=False):
        for name, points in curve.points.items():
            colour, marker = _SLICE_STYLES[name]
            values = [effect.delta.value or 0 for _, effect in points]
            panel.plot(
                [x for x, _ in points], values, marker=marker, color=colour, ms=4, label=name
            )
            for x, effect in points:
                if effect.delta.ci:
                    panel.plot([x, x], effect.delta.ci, color=colour, linewidth=1, alpha=0.7)
            panel.set_ylabel(f"Dirty − clean {named(points[0][1].metric)}")
        ticks = sorted({x for points in curve.points.values() for x, _ in points})
        panel.set_xscale("log" if min(ticks, default=0) > 0 else "linear")
        panel.xaxis.set_minor_locator(NullLocator())
        panel.set_xticks(ticks)
        form = "{1:g}%" if curve.option.endswith("domain") else "{0:g}"
        panel.xaxis.set_major_formatter(FuncFormatter(lambda x, _, f=form: f.format(x, 100 * x)))
        panel.axhline(0, color=FAINT, linewidth=0.8)
        panel.set_xlabel(textwrap.fill(AXES[curve.option], 40))
        entitle(panel, curve.title)
    lines = {line.get_label(): line for panel in panels for line in panel.get_lines()}
    shown = [lines[name] for name in _SLICE_STYLES if name in lines]
    figure.legend(handles=shown, loc="outside lower center", ncols=3, frameon=False)
    return figure


def reliability(calibrations: Sequence[Calibration], narrow: bool) -> Figure:
    figure, panels = grid(len(calibrations), 2 if narrow else 4, 2.1, narrow)
    for each, panel in zip(calibrations, panels, strict=False):
        panel.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, linestyle=":")
        for arm, (colour, marker) in zip(ARMS, ((CLEAN, "o"), (DIRTY, "D")), strict=True):
            bins = each.curves[arm][each.curves[arm]["rows"] >= _FEWEST_IN_A_BIN]
            panel.plot(
                bins["confidence"], bins["liked"], marker=marker, color=colour, ms=3, label=arm
            )
        panel.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        panel.tick_params(labelsize=8)
        title = f"{each.condition.model}, {each.condition.setting}"
        panel.set_title(textwrap.fill(title, 22, break_on_hyphens=False), fontsize=8)
    panels[0].legend(frameon=False, fontsize=8, loc="upper left")
    figure.supxlabel("Confidence in a like", fontsize=10)
    figure.supylabel("Share of likes", fontsize=10)
    return figure
