"""Reading side information: titles, and a publisher's further files, such as tags."""

from collections.abc import Mapping

import pandas as pd

from recbench.core.errors import InputError
from recbench.readers.cells import Cells, Source, read_cells
from recbench.readers.formats.files import File
from recbench.readers.formats.table import Account
from recbench.readers.formats.values import to_ids, to_title, without_float_spelling
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import USUAL, Role, plain

Titles = dict[str, str]
"""By item."""

# Titles that differ between one item's rows this often are something else, such as headlines.
_MOST_DISAGREEING = 0.1
_REVIEW_COLUMNS = {"text", "review", "reviewtext", "reviewbody", "body", "content", "comment"}
_REVIEW_COLUMNS |= {"parentasin"}


def read_titles(source: Source, options: ReadingOptions) -> tuple[Titles, Account]:
    """In a file with no header, the id comes first and the title second."""
    given = options.columns
    roles = {
        "titled_item": Role(USUAL["titled_item"], given.titled_item, 1, required=True),
        "title": Role((*USUAL["title"], "name"), given.title, 2, required=True),
    }
    if given.titled_item is None and isinstance(given.item, str):
        roles["titled_item"] = Role((plain(given.item), *USUAL["titled_item"]), None, 1, True)
    # The header and the separator that were given describe the interactions.
    by_name = isinstance(given.title, str) or isinstance(given.titled_item, str)
    layout = {"header": by_name or None, "separator": None}
    cells = read_cells(source, roles, options.model_copy(update=layout))
    items, titles = cells.ids("titled_item", "title")
    cells.leave_out(items.codes < 0, "no item", "missing")
    cells.finish()
    items = without_float_spelling(items[cells.kept], cells.account.source)
    found, _ = _one_title_each(items, titles[cells.kept], cells.account)
    if not found:
        raise InputError(f"Every title in {cells.account.source} is empty.")
    return found, cells.account


def titles_beside_events(cells: Cells, items: pd.Series) -> Titles:
    """Amazon 2023 calls a review's headline `title`. In a prompt it would give the rating away."""
    account, names = cells.account, {plain(name) for name in cells.header}
    is_guessed = cells.options.columns.title is None
    # Kaggle's copy of Amazon's books has `review/summary` for the headline.
    if is_guessed and names & _REVIEW_COLUMNS and "reviewsummary" not in names:
        account.unused_columns.append(account.columns.pop("title"))
        account.remarks.append(
            f"The titles in {account.source} seem to head reviews, and are not used. If they "
            "name the items, say so with dataset.columns.title."
        )
        return {}
    titles = to_ids(cells.columns["title"])[cells.kept]
    found, disagreeing = _one_title_each(items.array, titles, account)
    tolerated = max(1, _MOST_DISAGREEING * (items.value_counts() > 1).sum())
    if is_guessed and len(disagreeing) > tolerated:
        raise InputError(
            f"In {account.source}, {len(disagreeing):,} items have several titles, such as "
            f"{disagreeing[0]!r}. If those head reviews, they would give ratings away: "
            "use --set dataset.columns.title=false. If not, name the column with that option."
        )
    return found


def read_side_table(
    file: File, columns: Mapping[str, str | int], options: ReadingOptions
) -> tuple[pd.DataFrame, Account]:
    """The first column is the key: it must be there, and a row without it is left out."""
    key = next(iter(columns))
    roles = {
        name: Role(given=place)
        if isinstance(place, int)
        else Role([plain(each) for each in place.split()], required=name == key)
        for name, place in columns.items()
    }
    layout = {"header": not isinstance(columns[key], int), "separator": None}
    cells = read_cells(file, roles, options.model_copy(update=layout))
    table = pd.DataFrame({name: to_ids(column) for name, column in cells.columns.items()})
    for name in table.columns.drop(key):
        table[name] = table[name].map(to_title, na_action="ignore")
    cells.leave_out(table.isna().all(axis=1).to_numpy(), "blank", "layout")
    cells.leave_out(table[key].isna().to_numpy(), f"no {key}", "missing")
    cells.finish()
    return table.set_axis(cells.lines)[cells.kept].reindex(columns=list(columns)), cells.account


def _one_title_each(
    items: pd.Categorical, titles: pd.Categorical, account: Account
) -> tuple[Titles, list[str]]:
    """Of several titles the first in the alphabet is kept, so that row order does not matter."""
    pairs = pd.DataFrame({"item": items, "title": titles}).dropna().drop_duplicates()
    found: Titles = {}
    disagreeing = set()
    for item, title in zip(pairs["item"], map(to_title, pairs["title"]), strict=True):
        if title and found.setdefault(item, title) != title:
            found[item] = min(found[item], title)
            disagreeing.add(item)
    if disagreeing:
        account.remarks.append(
            f"{account.source} gives several titles to {len(disagreeing):,} of its items, such as "
            f"{min(disagreeing)!r}. The first in the alphabet is used."
        )
    return found, sorted(disagreeing)
