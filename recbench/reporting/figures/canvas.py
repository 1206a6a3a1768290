"""Empty figures, and images of drawn ones. Each is wide, for print, or narrow, for a phone."""

import io
import math
import textwrap
import warnings
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from recbench.reporting import blocks

CLEAN, DIRTY, INK, FAINT = "#0072b2", "#d55e00", "#1f2328", "#8c959f"
_WIDE, _NARROW = 8.0, 3.7
_STYLE: Any = {"font.size": 10, "svg.hashsalt": "recbench", "text.parse_math": False}
# Publishers refuse the default, Type 3 fonts.
_STYLE["pdf.fonttype"] = 42


def image_of(
    figure: blocks.Figure, kind: Literal["svg", "pdf"], narrow: bool = False
) -> tuple[bytes, float]:
    """The image, and its width in inches. The same figure always gives the same bytes."""
    image, date = io.BytesIO(), "Date" if kind == "svg" else "CreationDate"
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks still stands in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawing = figure.draw(narrow)
        drawing.savefig(image, format=kind, metadata={date: None, "Creator": None})
    return image.getvalue(), drawing.get_figwidth()


def blank(narrow: bool, height: float) -> Figure:
    layout = ConstrainedLayoutEngine(h_pad=0.08, wspace=0.06)
    return Figure(figsize=(_NARROW if narrow else _WIDE, height), layout=layout)


def grid(count: int, columns: int, height: float, narrow: bool) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = blank(narrow, rows * height + 0.2)
    if not narrow and count < columns:
        figure.set_figwidth(0.5 + _WIDE * count / columns)
        columns = count
    panels = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def entitle(panel: Axes, text: str) -> None:
    panel.set_title(textwrap.fill(text, 38, break_on_hyphens=False), fontsize=10, weight="bold")


def name_lines(panel: Axes, names: list[str]) -> None:
    """For a panel in which each horizontal line holds one estimate, from the top down."""
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(axis="y", length=0, labelsize=9)
    panel.spines["left"].set_visible(False)
    panel.grid(axis="y", color="#eaeef2")
    panel.set_axisbelow(True)


def add_legend(figure: Figure, columns: int) -> None:
    """One entry for each label, whichever panels have it. Chance comes last."""
    handles: dict[str, Any] = {}
    for panel in figure.axes:
        own, labels = panel.get_legend_handles_labels()
        handles |= dict(zip(labels, own, strict=True))
    if "chance" in handles:
        handles["chance"] = handles.pop("chance")
    style: Any = {"loc": "outside lower center", "frameon": False, "fontsize": 9}
    figure.legend(handles.values(), handles.keys(), ncols=columns, **style)
