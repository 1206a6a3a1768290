"""MovieLens's item and user files as GroupLens wrote them, also from RecBole's copies."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from recbench import InputError
from recbench.data import FileDataset, Listing


@dataclass(frozen=True)
class Layout:
    file_name: str
    separator: str
    headings: tuple[str, ...]
    tail: Mapping[str, str] = field(default_factory=dict)
    """The columns after the answer, and the format of each."""

    def listing(self, table: pd.DataFrame) -> Listing:
        """`table` has `id` and `answer`, and perhaps columns of the tail."""
        further = (name for name in self.tail if name in table)
        tail = "".join(f"{self.separator}{{{name}:{self.tail[name]}}}" for name in further)
        return Listing(table, self.separator, self.headings, self.file_name, tail)


def published_listing(dataset: FileDataset, kind: str, layout: Layout) -> Listing | None:
    """None for interactions, which are loaded already, and for titles from --items."""
    has_own_titles = dataset.options.items is not None or "items" in dataset.frames
    if kind == "interactions" or (kind == "items" and has_own_titles):
        return None
    table = _from_grouplens(dataset, layout)
    if table is None and kind == "items":
        table = _recbole_items(dataset)
    elif table is None:
        table = dataset.read(f"{dataset.name}.user", **{name: name for name in layout.headings})
    if table is None:
        return None
    fields = table[list(layout.headings)].astype(object).fillna("")
    ids = fields.iloc[:, 0].str.removesuffix(".0")
    # A header is no line to ask for, and an item without a title has no answer.
    fields = fields[ids.str.contains("[0-9]") & (fields.iloc[:, 1:] != "").any(axis=1)]
    answers = [layout.separator.join(row) for row in fields.iloc[:, 1:].itertuples(index=False)]
    tails = table.filter(layout.tail).dropna(axis="columns").loc[fields.index]
    return layout.listing(tails.assign(id=ids[fields.index], answer=answers).reset_index(drop=True))


def _from_grouplens(dataset: FileDataset, layout: Layout) -> pd.DataFrame | None:
    if layout.file_name == "movies.csv":
        return dataset.read(layout.file_name, MovieID="movieId", Title="title", genres="genres")
    columns = [*layout.headings, *layout.tail]
    rows = []
    for line in filter(str.strip, dataset.read_lines(layout.file_name)):
        if len(cells := line.split(layout.separator)) < len(layout.headings):
            form = layout.separator.join(layout.headings)
            raise InputError(
                f"{layout.file_name} is audited in its publisher's lines, {form}, but it has the "
                f"line {line[:80]!r}. Mend that, or leave its probe out of audit.probes."
            )
        rows.append(dict(zip(columns, map(str.strip, cells), strict=False)))
    return pd.DataFrame(rows, columns=columns) if rows else None


def _recbole_items(dataset: FileDataset) -> pd.DataFrame | None:
    """RecBole has moved the last parenthesis of each title into a column of its own."""
    columns = {"MovieID": "item_id", "Title": "movie_title", "year": "release_year"}
    table = dataset.read(f"{dataset.name}.item", **columns)
    if table is None:
        return None
    titles, years = table["Title"].astype(object), table["year"].astype(object)
    was_moved = years.notna() & (years != titles)
    return table.assign(Title=titles.mask(was_moved, titles + " (" + years.astype(str) + ")"))
