"""The figures about audits, and about accuracy with no leak."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, product
from typing import Any, Literal

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.audited import Audited, probes_of
from recbench.analysis.trends import SIZE, Trend
from recbench.reporting.figures.canvas import Canvas, Panel, wrapped
from recbench.reporting.figures.marks import (
    CLEAN,
    DIRTY,
    FAINT,
    INK,
    draw_estimate,
    mark_amounts,
    name_lines,
)
from recbench.reporting.formatting import named
from recbench.reporting.records import against
from recbench.results.audit import TIERS, CalibrationResult, Coverage, ProbeResult, grouped

# Okabe and Ito's colours, each with a mark of its own for print.
_COLOURS = (INK, CLEAN, DIRTY, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vP<>Xh"
_CHANCE = {"marker": "|", "color": CLEAN, "ms": 14, "mew": 2, "label": "chance"}
# For each measure of a calibration: its axis, and its level by chance.
_CALIBRATED = {"auroc": ("AUROC", 0.5), "recall": ("Recall at 1% false positives", 0.01)}


def against_chance(probes: Mapping[str, Mapping[str, ProbeResult]], canvas: Canvas) -> None:
    """A panel for each probe, and in it a line for each named result."""
    names = list(dict.fromkeys(name for own in probes.values() for name in own))
    panels = canvas.panels([probe.capitalize() for probe in probes], 3, 1.1 + 0.27 * len(names))
    for place, (panel, own) in enumerate(zip(panels, probes.values(), strict=True)):
        for at, each in ((names.index(name), each) for name, each in own.items()):
            look = {"color": DIRTY, "label": "flagged"}
            look = look if each.flagged else {"mfc": "white", "label": "not detected"}
            draw_estimate(panel, at, each.chance, None, **_CHANCE)
            draw_estimate(panel, at, each.coverage, each.ci, **look)
        name_lines(panel, names, is_labelled=canvas.narrow or place % 3 == 0)
        _in_percent(panel, "x")
    canvas.legend()


def calibration_curves(calibration: Sequence[CalibrationResult], canvas: Canvas) -> None:
    probes, looks = grouped(calibration, "probe"), _looks(grouped(calibration, "method"))
    shown = list(product(probes, _CALIBRATED))
    panels = canvas.panels([f"{probe.capitalize()} lines" for probe, _ in shown], 2, 2.8)
    for panel, (probe, measure) in zip(panels, shown, strict=True):
        doses = sorted({record.dose for record in probes[probe]})
        for method, own in grouped(probes[probe], "method").items():
            points = sorted((doses.index(each.dose), getattr(each, measure)) for each in own)
            panel.plot(*zip(*points, strict=True), linewidth=1, **looks[method])
        axis, chance = _CALIBRATED[measure]
        panel.axhline(chance, color=FAINT, linestyle=":", label="chance")
        panel.set_xticks(range(len(doses)), list(map(str, doses)))
        panel.set(xlabel="Passes over the planted lines", ylabel=axis, ylim=(-0.04, 1.04))
    canvas.legend()


def scores(settings: dict[str, list[Accuracy]], canvas: Canvas) -> None:
    """A panel for each setting."""
    panels = canvas.panels(list(settings), 2, 1.2 + 0.27 * max(map(len, settings.values())))
    for panel, own in zip(panels, settings.values(), strict=True):
        for at, score in enumerate(own):
            draw_estimate(panel, at, score.value, score.ci)
        panel.axvline(own[0].baseline or 0, color=CLEAN, linestyle=":", label=own[0].baseline_name)
        name_lines(panel, [f"{s.condition.method}\n{s.condition.backbone}".strip() for s in own])
        panel.set_xlabel(named(own[0].metric))
    if len({own[0].metric for own in settings.values()}) == 1:
        for panel in panels[1:]:
            panel.sharex(panels[0])
        panels[0].autoscale(axis="x")
    canvas.legend()


def against_measure(trends: Sequence[Trend], audits: Sequence[Audited], canvas: Canvas) -> None:
    """A panel for each trend."""
    panels = _coverage_panels(canvas, [trend.probe for trend in trends])
    looks = _looks(audit.name for audit in audits)
    for panel, trend in zip(panels, trends, strict=True):
        for point in trend.points:
            look = looks[point.backbone]
            if point.ci:
                across = [point.result.coverage or 0] * 2
                panel.plot(point.ci, across, color=look["color"], linewidth=1, alpha=0.6)
            _draw_coverage(panel, point.value, point.result, look)
        if trend.measure == SIZE:
            _by_powers_of_ten(panel, [point.value for point in trend.points])
        else:
            panel.locator_params(axis="x", nbins=4)
            panel.set_xlabel(wrapped(against(trend), 24))
        _in_percent(panel, "y")
    canvas.legend()


def by_popularity(audits: Sequence[Audited], canvas: Canvas) -> None:
    probes = [probe for probe in probes_of(audits) if any(audit.tiers(probe) for audit in audits)]
    looks = _looks(audit.name for audit in audits)
    for panel, probe in zip(_coverage_panels(canvas, probes), probes, strict=True):
        for place, audit in enumerate(audits):
            aside = 0.7 * ((place + 0.5) / len(audits) - 0.5)
            for tier in audit.tiers(probe):
                _draw_coverage(panel, TIERS.index(tier.tier) + aside, tier, looks[audit.name])
        panel.set_xticks(range(len(TIERS)), TIERS)
        panel.set(xlim=(-0.5, len(TIERS) - 0.5), xlabel="Fifth, by popularity")
        _in_percent(panel, "y")
    canvas.legend()


def _coverage_panels(canvas: Canvas, probes: list[str]) -> list[Panel]:
    canvas.figure.supylabel("Exact coverage", fontsize=10)
    return canvas.panels([probe.capitalize() for probe in probes], min(len(probes), 3), 2.6)


def _draw_coverage(panel: Panel, at: float, result: Coverage, look: dict[str, Any]) -> None:
    if result.ci:
        panel.plot([at, at], result.ci, color=look["color"], linewidth=1, alpha=0.6)
    if result.coverage is not None and result.chance is not None:
        panel.plot(at, result.coverage, linestyle="", zorder=3, **look)
        panel.plot(at, result.chance, "_", color=FAINT, ms=13, mew=2, label="chance")


def _looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    styles = zip(names, cycle(_COLOURS), cycle(_MARKERS))
    return {name: {"label": name, "color": c, "marker": m, "ms": 5} for name, c, m in styles}


def _by_powers_of_ten(panel: Panel, counts: list[float]) -> None:
    least, most = math.floor(math.log10(min(counts))), math.ceil(math.log10(max(counts)))
    ticks = [10.0**power for power in range(least, max(most, least + 1) + 1)]
    mark_amounts(panel, {n: f"{n / 1e9:g}B" if n >= 1e9 else f"{n / 1e6:g}M" for n in ticks})
    panel.set_xlabel("Parameters")


def _in_percent(panel: Panel, side: Literal["x", "y"]) -> None:
    """From zero, so that no difference looks larger than it is. Call it after drawing."""
    axis = panel.xaxis if side == "x" else panel.yaxis
    highest = max(axis.get_data_interval()[1], 0.01)
    panel.set(**{f"{side}lim": (-0.05 * highest, 1.05 * highest)})
    panel.locator_params(axis=side, nbins=4, steps=[1, 2, 5, 10])
    axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
