"""Accuracy with no leak, and coverage against size, accuracy and the popularity of a row."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.audited import Audited, probes_of
from recbench.analysis.trends import SIZE, Trend
from recbench.reporting.figures.audit import in_percent, looks_of
from recbench.reporting.figures.canvas import (
    CLEAN,
    FAINT,
    INK,
    add_legend,
    entitle,
    grid,
    name_lines,
)
from recbench.reporting.formatting import named
from recbench.reporting.records import against
from recbench.reporting.views.audit.tables import TIERS
from recbench.results.audit import Coverage


def scores(settings: dict[str, list[Accuracy]], narrow: bool) -> Figure:
    """A panel for each setting."""
    height = 1.2 + 0.27 * max(map(len, settings.values()))
    figure, panels = grid(len(settings), 1 if narrow else 2, height, narrow)
    for panel, (setting, own) in zip(panels, settings.items(), strict=True):
        for at, score in enumerate(own):
            panel.plot(score.ci or [], [at, at] if score.ci else [], color=INK, linewidth=1.3)
            panel.plot(score.value or 0, at, "o", color=INK, ms=4)
        panel.axvline(own[0].baseline or 0, color=CLEAN, linestyle=":", label=own[0].baseline_name)
        name_lines(panel, [f"{s.condition.method}\n{s.condition.backbone}".strip() for s in own])
        panel.tick_params(axis="y", labelsize=7.5)
        panel.xaxis.set_major_locator(MaxNLocator(4))
        panel.set_xlabel(named(own[0].metric))
        entitle(panel, setting)
    if len({own[0].metric for own in settings.values()}) == 1:
        ends = [end for panel in panels for end in panel.get_xlim()]
        for panel in panels:
            panel.set_xlim(min(ends), max(ends))
    add_legend(figure, 2)
    return figure


def against_measure(trends: Sequence[Trend], audits: Sequence[Audited], narrow: bool) -> Figure:
    """A panel for each trend."""
    figure, panels = _with_room_for(audits, len(trends), narrow)
    looks = looks_of([audit.name for audit in audits])
    for panel, trend in zip(panels, trends, strict=True):
        for point in trend.points:
            look = looks[point.backbone]
            if point.ci:
                across = [point.result.coverage or 0] * 2
                panel.plot(point.ci, across, color=look["color"], linewidth=1, alpha=0.6)
            _draw(panel, point.value, point.result, point.backbone, look)
        if trend.measure == SIZE:
            _by_powers_of_ten(panel, [point.value for point in trend.points])
        else:
            panel.xaxis.set_major_locator(MaxNLocator(3))
            panel.set_xlabel(textwrap.fill(against(trend), 24, break_on_hyphens=False))
        _finish(panel, trend.probe)
    add_legend(figure, 2 if narrow else 5)
    return figure


def against_popularity(audits: Sequence[Audited], narrow: bool) -> Figure:
    probes = [probe for probe in probes_of(audits) if any(audit.tiers(probe) for audit in audits)]
    figure, panels = _with_room_for(audits, len(probes), narrow)
    looks = looks_of([audit.name for audit in audits])
    for panel, probe in zip(panels, probes, strict=True):
        for place, audit in enumerate(audits):
            aside = 0.7 * ((place + 0.5) / len(audits) - 0.5)
            for tier in audit.tiers(probe):
                _draw(panel, TIERS.index(tier.tier) + aside, tier, audit.name, looks[audit.name])
        panel.set_xticks(range(len(TIERS)), TIERS)
        panel.set(xlim=(-0.5, len(TIERS) - 0.5), xlabel="Fifth, by popularity")
        _finish(panel, probe)
    add_legend(figure, 2 if narrow else 5)
    return figure


def _draw(panel: Axes, at: float, result: Coverage, name: str, look: dict[str, Any]) -> None:
    if result.coverage is None or result.chance is None:
        return
    if result.ci:
        panel.plot([at, at], result.ci, color=look["color"], linewidth=1, alpha=0.6)
    panel.plot(at, result.coverage, linestyle="", label=name, zorder=3, **look)
    panel.plot(at, result.chance, "_", color=FAINT, ms=13, mew=2, label="chance")


def _by_powers_of_ten(panel: Axes, counts: list[float]) -> None:
    powers = range(math.floor(math.log10(min(counts))), math.ceil(math.log10(max(counts))) + 1)
    panel.set(xscale="log", xticks=[10.0**power for power in powers], xlabel="Parameters")
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(
        FuncFormatter(lambda count, _: f"{count / 1e9:g}B" if count >= 1e9 else f"{count / 1e6:g}M")
    )


def _with_room_for(
    legend: Sequence[Audited], panels: int, narrow: bool
) -> tuple[Figure, list[Axes]]:
    figure, own = grid(panels, 1 if narrow else min(panels, 3), 2.5, narrow)
    lines = math.ceil((len(legend) + 1) / (2 if narrow else 5))
    figure.set_figheight(figure.get_figheight() + 0.22 * lines)
    figure.supylabel("Exact coverage", fontsize=10)
    return figure, own


def _finish(panel: Axes, probe: str) -> None:
    in_percent(panel.yaxis)
    entitle(panel, probe.capitalize())
