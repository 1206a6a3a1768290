"""Coverage against a backbone's size, its accuracy, and the popularity of a row."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from recbench.analysis.audited import Audited
from recbench.analysis.trends import SIZE, Trend
from recbench.reporting.figures.audit import in_percent, looks_of
from recbench.reporting.figures.canvas import add_legend, entitle, grid
from recbench.reporting.figures.evaluation import FAINT
from recbench.reporting.shares import TIERS, Record, one


def against_measure(trends: Sequence[Trend], audits: Sequence[Audited], narrow: bool) -> Figure:
    """A panel for each trend."""
    figure, panels = _with_room_for(audits, len(trends), narrow)
    looks = looks_of([audit.name for audit in audits])
    for panel, trend in zip(panels, trends, strict=True):
        for point in trend.points:
            look = looks[point.backbone]
            if point.ci:
                across = [point.result["coverage"]] * 2
                panel.plot(point.ci, across, color=look["color"], linewidth=1, alpha=0.6)
            _draw(panel, point.value, point.result, point.backbone, look)
        if trend.against == SIZE:
            _by_powers_of_ten(panel, [point.value for point in trend.points])
        else:
            panel.xaxis.set_major_locator(MaxNLocator(3))
            panel.set_xlabel(textwrap.fill(trend.against, 24, break_on_hyphens=False))
        _finish(panel, trend.probe)
    add_legend(figure, 2 if narrow else 5)
    return figure


def against_popularity(audits: Sequence[Audited], narrow: bool) -> Figure:
    probes = list(dict.fromkeys(tier["probe"] for audit in audits for tier in audit.main("tiers")))
    figure, panels = _with_room_for(audits, len(probes), narrow)
    looks = looks_of([audit.name for audit in audits])
    for panel, probe in zip(panels, probes, strict=True):
        for place, audit in enumerate(audits):
            aside = 0.7 * ((place + 0.5) / len(audits) - 0.5)
            for at, name in enumerate(TIERS):
                tier = one(audit.main("tiers"), probe=probe, match="exact", tier=name)
                if tier and tier["coverage"] is not None:
                    _draw(panel, at + aside, tier, audit.name, looks[audit.name])
        panel.set_xticks(range(len(TIERS)), TIERS)
        panel.set(xlim=(-0.5, len(TIERS) - 0.5), xlabel="Fifth, by popularity")
        _finish(panel, probe)
    add_legend(figure, 2 if narrow else 5)
    return figure


def _draw(panel: Axes, at: float, result: Record, name: str, look: dict[str, Any]) -> None:
    if result["ci"]:
        panel.plot([at, at], result["ci"], color=look["color"], linewidth=1, alpha=0.6)
    panel.plot(at, result["coverage"], linestyle="", label=name, zorder=3, **look)
    panel.plot(at, result["chance"], "_", color=FAINT, ms=13, mew=2, label="chance")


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
