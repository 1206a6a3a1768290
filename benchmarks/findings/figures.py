"""The figures of the findings."""

import re
from collections.abc import Callable
from typing import Any

from benchmarks.findings.stored import read
from benchmarks.findings.tables import Slices, conditions
from recbench.metrics.seeds import LEVEL
from recbench.reporting.figures.canvas import Canvas, Panel
from recbench.reporting.figures.marks import (
    CLEAN,
    DIRTY,
    FAINT,
    LOOKS,
    draw_estimate,
    draw_line,
    draw_seeds,
    mark_amounts,
    name_lines,
)
from recbench.reporting.formatting import named

_SLICES = {"all": "All rows", "seen": "Seen (leaked) rows", "unseen": "Unseen rows"}
_NAMES = ["model", "leak", "metric", "slice"]


def headline(canvas: Canvas) -> None:
    """What the in-domain leak does to a score, for both kinds of model."""
    yes_or_no = conditions("claims", "leak.str.contains('labelled')")
    generative = conditions("generative", "leak.str.startswith('in') and model in ['d3', 'bigrec']")
    titles = ["Yes/no models", "Generative models"]
    shown = zip(canvas.panels(titles, 2, 2.5), [yes_or_no, generative], strict=True)
    for (panel, models), metric in zip(shown, ["AUC", "nDCG@10"], strict=True):
        lines = [own[rows] for own in models for rows in ("all", "seen")]
        for at, each in enumerate(lines):
            panel.plot([each.clean, each.dirty], [at, at], color=FAINT, linewidth=1)
            draw_estimate(panel, at, each.clean, None, color=CLEAN, ms=8, label="clean backbone")
            dirty: Any = {"marker": "D", "color": DIRTY, "label": "a tenth of the rows leaked"}
            draw_estimate(panel, at, each.dirty, None, **dirty)
        rows = {"all": "all rows", "seen": "leaked rows"}
        name_lines(panel, [f"{each.model}, {rows[each.slice]}" for each in lines])
        panel.locator_params(axis="x", nbins=7)
        panel.set_xlabel(f"{metric}, mean of five seeds")
    canvas.legend()


def claims(canvas: Canvas) -> None:
    lines, seeds = conditions("claims"), read("seeds", "claims").set_index(_NAMES).sort_index()
    names = [f"{own['all'].model}\n{own['all'].leak}" for own in lines]
    panels = canvas.panels(list(_SLICES.values()), 3, 1.0 + 0.36 * len(lines))
    for panel, rows in zip(panels, _SLICES, strict=True):
        for at, own in enumerate(lines):
            if each := own.get(rows):
                key = tuple(getattr(each, name) for name in _NAMES)
                draw_seeds(panel, at, seeds.loc[key, "delta"])
                fill = None if each.p_holm < LEVEL else "white"
                draw_estimate(panel, at, each.delta, (each.ci_low, each.ci_high), mfc=fill)
        panel.axvline(0, color=FAINT, linewidth=0.8)
        name_lines(panel, names, is_labelled=panel is panels[0])
    canvas.figure.supxlabel("Dirty − clean AUC", fontsize=10)


def dose(canvas: Canvas) -> None:
    doses = {}
    for own in conditions("dose"):
        [(share, epochs)] = re.findall(r"([\d.]+)% in.*epochs (\d+)", own["all"].leak)
        doses[float(share), int(epochs)] = own
    most_leaked, most_epochs = max(doses)
    by_share = {share: own for (share, epochs), own in doses.items() if epochs == most_epochs}
    by_epochs = {epochs: own for (share, epochs), own in doses.items() if share == most_leaked}
    first, second = canvas.panels([f"{most_epochs} epochs", f"{most_leaked:g}% leaked"], 2, 3.0)
    _draw_curves(first, by_share, "Percent of the rows that leak")
    _draw_curves(second, by_epochs, "Epochs of the leak")
    canvas.legend()


def _draw_curves(panel: Panel, points: dict[Any, Slices], label: str) -> None:
    amounts = sorted(points)
    for rows, name in _SLICES.items():
        effects = {amount: points[amount][rows] for amount in amounts}
        line = {at: (each.delta, (each.ci_low, each.ci_high)) for at, each in effects.items()}
        draw_line(panel, line, name, LOOKS[rows])
    panel.axhline(0, color=FAINT, linewidth=0.8)
    mark_amounts(panel, {amount: f"{amount:g}" for amount in amounts})
    panel.set(xlabel=label, ylabel="Dirty − clean AUC")


def washout(canvas: Canvas) -> None:
    curves = list(read("tuning", "washout").groupby("model", sort=False))
    titles = [model for model, _ in curves]
    for panel, (_, curve) in zip(canvas.panels(titles, 2, 3.0), curves, strict=True):
        for rows in ("all", "seen"):
            columns = curve[["epochs", f"{rows}_delta", f"{rows}_ci_low", f"{rows}_ci_high"]]
            line = {at: (delta, (low, high)) for at, delta, low, high in columns.to_numpy()}
            draw_line(panel, line, _SLICES[rows], LOOKS[rows])
        panel.axhline(0, color=FAINT, linewidth=0.8)
        mark_amounts(panel, {epochs: f"{epochs:g}" for epochs in curve["epochs"]})
        metric = named(curve["metric"].iloc[0])
        panel.set(xlabel="Epochs of tuning", ylabel=f"Dirty − clean {metric}")
    canvas.legend()


FIGURES: dict[str, Callable[[Canvas], None]] = {
    "headline": headline,
    "claims": claims,
    "dose": dose,
    "washout": washout,
}
