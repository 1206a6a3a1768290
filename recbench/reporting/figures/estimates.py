"""The plot of any few figures with their intervals."""

from collections.abc import Mapping

from recbench.metrics.results import Interval
from recbench.reporting.figures.canvas import Canvas
from recbench.reporting.figures.marks import FAINT, draw_estimate, name_lines


def draw_estimates(
    estimates: Mapping[str, tuple[float | None, Interval | None]],
    label: str,
    chance: float,
    canvas: Canvas,
) -> None:
    [panel] = canvas.panels([""], 1, 1.1 + 0.3 * len(estimates))
    for at, (value, ci) in enumerate(estimates.values()):
        draw_estimate(panel, at, value, ci)
    panel.axvline(chance, color=FAINT, linewidth=0.8)
    panel.set_xlabel(f"{label}, with its 95% interval")
    name_lines(panel, list(estimates))
