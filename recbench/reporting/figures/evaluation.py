"""The plot: each arm's score, and beside it the difference with its interval."""

import io
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recbench.metrics.results import ExposureEffect, Result
from recbench.reporting import wording
from recbench.reporting.views.summary import Summary

CLEAN, DIRTY, INK, FAINT = "#0072b2", "#d55e00", "#1f2328", "#8c959f"
STYLE: Any = {"font.size": 10, "svg.hashsalt": "recbench", "text.parse_math": False}
# Publishers refuse the default, Type 3 fonts.
STYLE["pdf.fonttype"] = 42


def plot(summary: Summary) -> bytes:
    """An SVG image."""
    entries = _entries(summary)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, 1.3 + 0.34 * len(entries)), layout="constrained")
        panels = figure.subplots(1, 2 if summary.leak else 1, sharey=True, squeeze=False)[0]
        _draw_scores(panels[0], list(entries.values()), summary)
        if summary.leak:
            _draw_differences(panels[1], list(entries.values()))
        panels[0].set_yticks(range(len(entries)), list(entries))
        panels[0].set_ylim(len(entries) - 0.5, -0.5)
        for panel in panels:
            panel.spines[["top", "right", "left"]].set_visible(False)
            panel.tick_params(axis="y", length=0)
            panel.grid(axis="y", color="#eaeef2")
            panel.set_axisbelow(True)
        figure.legend(loc="outside upper left", ncols=3, frameon=False)
        return image_of(figure, "svg")


def image_of(figure: Figure, kind: Literal["svg", "pdf"]) -> bytes:
    """The same figure always gives the same bytes. Call it under `STYLE`."""
    image, date = io.BytesIO(), "Date" if kind == "svg" else "CreationDate"
    figure.savefig(image, format=kind, metadata={date: None, "Creator": None})
    return image.getvalue()


def _entries(summary: Summary) -> dict[str, Result | ExposureEffect]:
    effects = {effect.metric: effect for effect in summary.comparison.exposure_effects}
    entries: dict[str, Result | ExposureEffect] = {}
    for line in wording.table(summary):
        metric, label = line.metric.lower(), f"{line.metric}, {line.rows}"
        if metric not in effects:
            # Coverage and popularity are on another scale, and are no scores.
            continue
        is_effect = line.rows == wording.EXPOSURE
        entries[label] = (
            effects[metric] if is_effect else summary.comparison.result(metric, line.rows)
        )
    return entries


def _draw_scores(panel: Axes, entries: list[Result | ExposureEffect], summary: Summary) -> None:
    results = [(at, entry) for at, entry in enumerate(entries) if isinstance(entry, Result)]
    for at, result in results:
        if result.clean is not None and result.dirty is not None:
            panel.plot([result.clean, result.dirty], [at, at], color=FAINT, linewidth=1)
    series: list[tuple[str, str, dict[str, Any]]] = [
        ("baseline", summary.settings.baseline or "", {"marker": "|", "color": INK, "s": 130}),
        ("clean", "clean", {"marker": "o", "color": CLEAN, "s": 70}),
        ("dirty", "dirty", {"marker": "D", "color": DIRTY, "s": 26}),
    ]
    for column, label, style in series:
        points = [(getattr(r, column), at) for at, r in results if getattr(r, column) is not None]
        if points:
            panel.scatter(*zip(*points, strict=True), label=label, zorder=3, **style)
    panel.axvline(0 if summary.ranks else 0.5, color=FAINT, linewidth=0.8, linestyle=":")
    panel.set_xlabel("Score" if summary.ranks else "Score (0.5 is chance)")


def _draw_differences(panel: Axes, entries: list[Result | ExposureEffect]) -> None:
    for at, entry in enumerate(entries):
        if entry.ci:
            panel.plot(entry.ci, [at, at], color=INK, linewidth=1.5)
        if entry.delta is not None:
            clear = entry.ci is not None and not entry.ci[0] <= 0 <= entry.ci[1]
            panel.plot(entry.delta, at, "o", color=INK, markerfacecolor=INK if clear else "white")
    panel.axvline(0, color=FAINT, linewidth=0.8)
    panel.set_xlabel("Dirty − clean, with its 95% interval")
