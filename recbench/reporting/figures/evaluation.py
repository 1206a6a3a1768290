"""The plot: each arm's score, and beside it the difference with its interval."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recbench.metrics.results import Result
from recbench.reporting.figures.canvas import CLEAN, DIRTY, FAINT, INK, blank, name_lines
from recbench.reporting.formatting import named
from recbench.reporting.views.scores import MAIN, Line, slice_of
from recbench.results.evaluation import EvalResult


def draw_scores(result: EvalResult, shown: Sequence[Line]) -> Figure:
    lines = [line for line in shown if line.metric.partition("@")[0] in MAIN]
    figure = blank(narrow=False, height=1.3 + 0.3 * len(lines))
    panels = figure.subplots(1, 2 if result.leak else 1, sharey=True, squeeze=False)[0]
    _draw_arms(panels[0], lines, result)
    if result.leak:
        _draw_differences(panels[1], lines)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        name_lines(panel, [f"{named(line.metric)}, {slice_of(line)}" for line in lines])
    figure.legend(loc="outside upper left", ncols=3, frameon=False, handletextpad=0)
    return figure


def _draw_arms(panel: Axes, lines: list[Line], evaluation: EvalResult) -> None:
    results = [(at, line) for at, line in enumerate(lines) if isinstance(line, Result)]
    for at, result in results:
        if result.clean is not None and result.dirty is not None:
            panel.plot([result.clean, result.dirty], [at, at], color=FAINT, linewidth=1)
    series: list[tuple[str, str, dict[str, Any]]] = [
        ("baseline", evaluation.settings.baseline or "", {"marker": "|", "color": INK, "s": 130}),
        ("clean", "clean", {"marker": "o", "color": CLEAN, "s": 70}),
        ("dirty", "dirty", {"marker": "D", "color": DIRTY, "s": 26}),
    ]
    for column, label, style in series:
        points = [(getattr(r, column), at) for at, r in results if getattr(r, column) is not None]
        if points:
            panel.scatter(*zip(*points, strict=True), label=label, zorder=3, **style)
    panel.axvline(0 if evaluation.ranks else 0.5, color=FAINT, linewidth=0.8, linestyle=":")
    panel.set_xlabel("Score" if evaluation.ranks else "Score (0.5 is chance)")


def _draw_differences(panel: Axes, lines: list[Line]) -> None:
    for at, line in enumerate(lines):
        if line.ci:
            panel.plot(line.ci, [at, at], color=INK, linewidth=1.5)
        if line.delta is not None:
            clear = line.ci is not None and not line.ci[0] <= 0 <= line.ci[1]
            panel.plot(line.delta, at, "o", color=INK, markerfacecolor=INK if clear else "white")
    panel.axvline(0, color=FAINT, linewidth=0.8)
    panel.set_xlabel("Dirty − clean, with its 95% interval")
