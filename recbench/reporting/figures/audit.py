"""The figures of one audit."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from recbench.reporting.figures.canvas import (
    CLEAN,
    DIRTY,
    FAINT,
    INK,
    add_legend,
    entitle,
    grid,
    name_lines,
)
from recbench.results.audit import CalibrationResult, ProbeResult, grouped

# Okabe and Ito's colours, each with a mark of its own for print.
_COLOURS = (INK, CLEAN, DIRTY, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vP<>Xh"
# For each measure of a calibration: its axis, and its level by chance.
_CALIBRATED = {"auroc": ("AUROC", 0.5), "recall": ("Recall at 1% false positives", 0.01)}


def against_chance(probes: Mapping[str, Mapping[str, ProbeResult]], narrow: bool) -> Figure:
    """A panel for each probe, and in it a line for each named result."""
    height = 1.0 + 0.27 * max(map(len, probes.values()))
    figure, panels = grid(len(probes), 1 if narrow else 3, height + 0.3 * (not narrow), narrow)
    names = list(dict.fromkeys(name for own in probes.values() for name in own))
    for place, (panel, (probe, own)) in enumerate(zip(panels, probes.items(), strict=True)):
        for name, result in own.items():
            _draw_result(panel, result, names.index(name))
        name_lines(panel, names if narrow or place % 3 == 0 else [""] * len(names))
        in_percent(panel.xaxis)
        entitle(panel, probe.capitalize())
    add_legend(figure, 3)
    return figure


def _draw_result(panel: Axes, result: ProbeResult, at: int) -> None:
    if result.coverage is None or result.chance is None:
        return
    colour, label = (DIRTY, "flagged") if result.flagged else (INK, "not detected")
    panel.plot(result.chance, at, "|", color=CLEAN, ms=14, mew=2, label="chance")
    if result.ci:
        panel.plot(result.ci, [at, at], color=colour, linewidth=1.3)
    fill = colour if result.flagged else "white"
    panel.plot(result.coverage, at, "o", color=colour, mfc=fill, ms=5, label=label)


def calibration_curves(calibration: Sequence[CalibrationResult], narrow: bool) -> Figure:
    probes, looks = grouped(calibration, "probe"), looks_of(list(grouped(calibration, "method")))
    figure, panels = grid(2 * len(probes), 1 if narrow else 2, 2.8, narrow)
    for panel, (probe, measure) in zip(panels, product(probes, _CALIBRATED), strict=True):
        doses = sorted({record.dose for record in probes[probe]})
        for method, own in grouped(probes[probe], "method").items():
            points = sorted((doses.index(each.dose), getattr(each, measure)) for each in own)
            panel.plot(*zip(*points, strict=True), label=method, linewidth=1, **looks[method])
        axis, chance = _CALIBRATED[measure]
        panel.axhline(chance, color=FAINT, linestyle=":", label="chance")
        panel.set_xticks(range(len(doses)), [f"{dose:g}" for dose in doses])
        panel.set(xlabel="Passes over the planted lines", ylabel=axis, ylim=(-0.04, 1.04))
        entitle(panel, probe.capitalize())
    add_legend(figure, 3 if narrow else 6)
    return figure


def looks_of(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    styles = zip(names, cycle(_COLOURS), cycle(_MARKERS))
    return {name: {"color": colour, "marker": marker, "ms": 5} for name, colour, marker in styles}


def in_percent(axis: Axis) -> None:
    """From zero, so that no difference looks larger than it is. Call it after drawing."""
    highest = max(axis.get_data_interval()[1], 0.01)
    limit = axis.axes.set_xlim if axis is axis.axes.xaxis else axis.axes.set_ylim
    limit(-0.05 * highest, 1.05 * highest)
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
