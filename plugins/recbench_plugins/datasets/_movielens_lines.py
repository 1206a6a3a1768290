"""MovieLens's item and user files as GroupLens wrote them, also from RecBole's copies."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from recbench import InputError
from recbench.data import FileDataset, Listing

_RECBOLE_COLUMNS = {
    "UserID": "user_id",
    "Age": "age",
    "Gender": "gender",
    "Occupation": "occupation",
    "Zip-code": "zip_code",
}


@dataclass(frozen=True)
class Layout:
    file_name: str
    separator: str
    headings: tuple[str, ...]
    tail: Mapping[str, str] = field(default_factory=dict)
    """The columns after the answer, and the format of each."""


def published_listing(dataset: FileDataset, kind: str, layout: Layout) -> Listing | None:
    """None for interactions, which are loaded already, and for titles from --items."""
    if kind == "interactions" or (kind == "items" and _has_own_titles(dataset)):
        return None
    table = _from_grouplens(dataset, layout)
    if table is None:
        table = _recbole_items(dataset) if kind == "items" else _recbole_users(dataset, layout)
    if table is None:
        return None
    fields = table[list(layout.headings)].astype(object).fillna("")
    ids = fields.iloc[:, 0].str.removesuffix(".0")
    # A header is no line to ask for, and an item without a title has no answer.
    fields = fields[ids.str.contains("[0-9]") & (fields.iloc[:, 1:] != "").any(axis=1)]
    answers = [layout.separator.join(row) for row in fields.iloc[:, 1:].itertuples(index=False)]
    further = [name for name in layout.tail if name in table and table[name].notna().all()]
    lines = table.loc[fields.index, further].assign(id=ids[fields.index], answer=answers)
    tail = "".join(f"{layout.separator}{{{name}}}" for name in further)
    own = layout.separator, layout.headings, layout.file_name, tail
    return Listing(lines.reset_index(drop=True), *own)


def _has_own_titles(dataset: FileDataset) -> bool:
    return dataset.options.items is not None or "items" in dataset.frames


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


def _recbole_users(dataset: FileDataset, layout: Layout) -> pd.DataFrame | None:
    columns = {heading: _RECBOLE_COLUMNS[heading] for heading in layout.headings}
    return dataset.read(f"{dataset.name}.user", **columns)
