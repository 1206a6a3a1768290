"""The plot of one evaluation: each arm's score, and beside it the difference with its interval."""

from collections.abc import Sequence
from typing import Any

from recbench.metrics.results import Result
from recbench.reporting.figures.canvas import Canvas, Panel
from recbench.reporting.figures.marks import CLEAN, DIRTY, FAINT, draw_estimate, name_lines
from recbench.reporting.formatting import named
from recbench.reporting.views.scores import MAIN, Line, slice_of
from recbench.results.evaluation import EvalResult


def draw_scores(result: EvalResult, shown: Sequence[Line], canvas: Canvas) -> None:
    lines = [line for line in shown if line.metric.partition("@")[0] in MAIN]
    names = [named(line.metric) + f", {slice_of(line)}" * bool(result.leak) for line in lines]
    titles = ["", ""] if result.leak else [""]
    panels = canvas.panels(titles, len(titles), 1.1 + 0.3 * len(lines))
    _draw_arms(panels[0], lines, result)
    if result.leak:
        _draw_differences(panels[1], lines)
    for panel in panels:
        name_lines(panel, names, is_labelled=panel is panels[0])
    canvas.legend()


def _draw_arms(panel: Panel, lines: list[Line], evaluation: EvalResult) -> None:
    clean = evaluation.model + ", clean" * bool(evaluation.leak)
    baseline = evaluation.settings.baseline
    looks: dict[str, dict[str, Any]] = {
        "baseline": {"marker": "|", "ms": 12, "mew": 1.5, "label": f"{baseline} (baseline)"},
        "clean": {"color": CLEAN, "ms": 9, "label": clean},
        "dirty": {"marker": "D", "color": DIRTY, "label": f"{evaluation.model}, dirty"},
    }
    for at, result in ((at, line) for at, line in enumerate(lines) if isinstance(line, Result)):
        if result.clean is not None and result.dirty is not None:
            panel.plot([result.clean, result.dirty], [at, at], color=FAINT, linewidth=1)
        for arm, look in looks.items():
            draw_estimate(panel, at, getattr(result, arm), None, **look)
    panel.axvline(0 if evaluation.ranks else 0.5, color=FAINT, linewidth=0.8, linestyle=":")
    panel.set_xlabel("Score" if evaluation.ranks else "Score (0.5 is chance)")


def _draw_differences(panel: Panel, lines: list[Line]) -> None:
    for at, line in enumerate(lines):
        is_clear = line.ci is not None and not line.ci[0] <= 0 <= line.ci[1]
        draw_estimate(panel, at, line.delta, line.ci, mfc=None if is_clear else "white")
    panel.axvline(0, color=FAINT, linewidth=0.8)
    panel.set_xlabel("Dirty − clean, with its 95% interval")
