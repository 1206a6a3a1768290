"""What a page is made of. The page, LaTeX and the terminal each lay these out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Cell:
    text: str = ""
    below: tuple[str, ...] = ()
    is_strong: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    headings: list[str]
    groups: dict[str, list[list[Cell]]]
    """Lines under their heading. Each line's first cell names it."""


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: "Callable[[bool], Figure]"
    """Narrow, or else wide."""


@dataclass(frozen=True)
class Section:
    heading: str
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    """The page shows the first, and folds the others away."""
    remark: str = ""

    @property
    def is_empty(self) -> bool:
        return not (self.plots or self.tables or self.remark)
