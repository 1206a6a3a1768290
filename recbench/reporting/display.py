"""How a result shows itself in a notebook, and hands out its plots."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from recbench.analysis.analysis import Analysis
from recbench.core.errors import InputError, unknown
from recbench.reporting.blocks import Figure, Section, shown, walk
from recbench.reporting.figures.canvas import figure_of
from recbench.reporting.html import to_fragment
from recbench.reporting.sharing import shareable
from recbench.results.base import Document

if TYPE_CHECKING:
    import matplotlib.figure


class Displayed(ABC):
    @abstractmethod
    def _view(self) -> Section:
        """As in a terminal."""

    @abstractmethod
    def _source(self) -> Document | Analysis:
        """What the view is made from."""

    def _repr_html_(self) -> str:
        return to_fragment(shareable(self._view(), self._source()))


class Plotted(Displayed):
    @abstractmethod
    def _plots(self) -> Section:
        """A view with its figures, such as its page."""

    def plot(self, name: str | None = None) -> "matplotlib.figure.Figure":
        """Its first figure, or the one of that `name`. `savefig` writes it to a file.

        A figure has the name of its file in the result's `figures/` folder, such as `ranks`.
        """
        drawn = (block for block in walk(shown(self._plots())) if isinstance(block, Figure))
        if not (figures := {figure.name: figure for figure in drawn}):
            raise InputError("This result has nothing to plot. Its verdict says why.")
        if name is not None and name not in figures:
            raise unknown("plot", name, figures)
        return figure_of(figures[name or next(iter(figures))].draw)
