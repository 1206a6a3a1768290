"""What figures are drawn on. Matplotlib loads only when one is, so a terminal need not wait."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Panel: TypeAlias = "Axes"

_WIDE, _NARROW = 8.0, 3.7
"""Widths in inches."""


class Canvas:
    """An empty figure: wide, for print, or narrow, for a phone."""

    def __init__(self, narrow: bool) -> None:
        from recbench.reporting.figures.styled import StyledFigure

        self.narrow, self.figure = narrow, StyledFigure((_NARROW if narrow else _WIDE, 1))
        self.figure.set_layout_engine("constrained", h_pad=0.08, wspace=0.06)

    def panels(
        self, titles: Sequence[str], columns: int, height: float, narrow_columns: int = 1
    ) -> list[Panel]:
        """One for each title, `height` inches high."""
        columns = narrow_columns if self.narrow else columns
        if not self.narrow and len(titles) < columns:
            self.figure.set_figwidth(0.5 + _WIDE * len(titles) / columns)
            columns = len(titles)
        rows = math.ceil(len(titles) / columns)
        self.figure.set_figheight(rows * height)
        panels = [self.figure.add_subplot(rows, columns, at + 1) for at in range(len(titles))]
        for panel, title in zip(panels, titles, strict=True):
            panel.spines[["top", "right"]].set_visible(False)
            panel.set_title(wrapped(title, 38), fontsize=10, weight="bold")
        return panels

    def legend(self, title: str = "") -> None:
        """One entry for each label, whichever panels have it. Chance comes last."""
        handles: dict[str, Any] = {}
        for panel in self.figure.axes:
            own, labels = panel.get_legend_handles_labels()
            handles |= dict(zip(labels, own, strict=True))
        labels = sorted(handles, key=lambda label: label == "chance")
        width, height = self.figure.get_size_inches()
        shown = [shortened(label, int((width - 0.65) / 0.07)) for label in labels]
        # An entry takes this many inches for its mark, and for each letter.
        columns = max(1, int(width / (0.65 + 0.07 * max(map(len, shown), default=0))))
        title = wrapped(title, int(14 * width))
        lines = math.ceil(len(labels) / columns) + len(title.splitlines())
        self.figure.set_figheight(height + 0.22 * lines)
        style: Any = {"loc": "outside lower center", "frameon": False, "fontsize": 9}
        style |= {"title": title, "title_fontsize": 9} if title else {}
        self.figure.legend([handles[label] for label in labels], shown, ncols=columns, **style)


def figure_of(draw: Callable[[Canvas], None], narrow: bool = False) -> "Figure":
    from recbench.reporting.figures.styled import styled

    with styled():
        draw(canvas := Canvas(narrow))
    return canvas.figure


def image_of(
    draw: Callable[[Canvas], None], kind: Literal["svg", "pdf"], narrow: bool = False
) -> tuple[bytes, float]:
    """The image, and its width in inches. The same drawing always gives the same bytes."""
    image, date = io.BytesIO(), "Date" if kind == "svg" else "CreationDate"
    figure = figure_of(draw, narrow)
    figure.savefig(image, format=kind, metadata={date: None, "Creator": None})
    return image.getvalue(), figure.get_figwidth()


def shortened(text: str, width: int) -> str:
    """Without its middle, since like names differ at one end or the other.

    >>> shortened("my-recommender-v2", 10), shortened("icl", 10)
    ('my-re…r-v2', 'icl')
    """
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)
