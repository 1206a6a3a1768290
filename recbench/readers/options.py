"""The options that settle what a file leaves open."""

from typing import Literal, Self

from pydantic import Field, model_validator

from recbench.core.options import Options

Column = str | int | Literal[False] | None


class Columns(Options):
    user: Column = None
    """The users' column: its name, or its position counted from 1."""
    item: Column = None
    """The items' column."""
    rating: Column = None
    """The ratings' column; false for none."""
    time: Column = None
    """The times' column; false for none."""
    history: Column = None
    """The column that lists the items before each row's own; false for none."""
    title: Column = None
    """The titles' column, in the file of titles if there is one; false for none."""
    titled_item: Column = None
    """The items' column in the file of titles."""


class ReadingOptions(Options):
    columns: Columns = Columns()
    row: Literal["event", "sequence", "window"] | None = None
    """What a row holds: one item, a list of new items, or a list in which only the last is new.
    Found out by default."""
    unrated: float | None = None
    """A rating that means "not rated", such as Book-Crossing's 0. Its rows are left out."""
    header: bool | None = None
    """Whether the interactions have a header. Found out by default."""
    separator: str | None = Field(None, min_length=1)
    """What separates their cells. Found out by default."""
    quoting: bool = True
    """Whether quotes around a cell are dropped."""
    encoding: str | None = None
    """Needed only for one that is not UTF-8, UTF-16, UTF-32 or Latin-1."""
    time_format: str | None = None
    """s, ms, us, ns, spreadsheet, day-first, month-first, or a pattern such as %d/%m/%y."""
    max_bad_share: float = Field(0.01, ge=0, le=1)
    """Rows that make no sense are left out and listed, up to this share of a file."""

    @model_validator(mode="after")
    def _separates_cells(self) -> Self:
        if set(self.separator or "") & set('"\n\r'):
            raise ValueError("the separator cannot be a quote or a line end")
        return self
