"""Reading side information: titles, and a publisher's further files, such as tags."""

from collections.abc import Mapping, Sequence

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
_NEARLY_ALL = 0.95
_REVIEW_COLUMNS = {"text", "review", "reviewtext", "reviewbody", "body", "content", "comment"}
_REVIEW_COLUMNS |= {"parentasin"}


def read_titles(
    source: Source, options: ReadingOptions, rated: pd.Index, item_column: str
) -> tuple[Titles, Account]:
    """Titles for the `rated` items, whose own column has that name, and for any others.

    In a file with no header, the id comes first and the title second.
    """
    given, names = options.columns, USUAL["titled_item"]
    if given.titled_item is None and isinstance(given.item, str):
        names = (plain(given.item), *names)
    roles = {
        "titled_item": Role(names, given.titled_item, 1, required=True, has_rivals=True),
        "title": Role((*USUAL["title"], "name"), given.title, 2, required=True, is_prose=True),
    }
    # The header and the separator that were given describe the interactions.
    by_name = isinstance(given.title, str) or isinstance(given.titled_item, str)
    layout = {"header": by_name or None, "separator": None}
    cells = read_cells(source, roles, options.model_copy(update=layout))
    _choose_ids(cells, names, rated, item_column)
    items, titles = cells.ids("titled_item", "title")
    cells.leave_out(items.codes < 0, "no item", "missing")
    cells.finish()
    items = without_float_spelling(items[cells.kept], cells.account.source)
    found, _ = _one_title_each(items, titles[cells.kept], cells.account)
    if not found:
        raise InputError(f"Every title in {cells.account.source} is empty.")
    return found, cells.account


def _choose_ids(cells: Cells, tiers: Sequence[str], rated: pd.Index, item_column: str) -> None:
    """Of several columns of ids, keeps the one that has the rated items' ids."""
    account = cells.account
    roles = [role for role in cells.columns if role.startswith("titled_item")]
    if len(roles) < 2:
        return
    columns = {account.columns[role]: cells.columns[role] for role in roles}
    ids = {name: to_ids(column) for name, column in columns.items()}
    spelled = {name: own.categories.str.removesuffix(".0") for name, own in ids.items()}
    share = {name: rated.isin(own).mean() for name, own in spelled.items()}
    tier = {name: [plain(name) in each.split() for each in tiers].index(True) for name in columns}
    # A column `id` may only number the rows, and so have many of the items by chance.
    able = [n for n in columns if plain(n) != "id" or share[n] > _NEARLY_ALL] or list(columns)
    able = [name for name in able if 2 * share[name] >= max(map(share.__getitem__, able))]
    able = [name for name in able if tier[name] == tier[able[0]]]
    able = [name for name in able if plain(name) == plain(item_column)] or able
    best = max(able, key=share.__getitem__)
    rivals = [n for n in able if share[n] == share[best] and not ids[n].equals(ids[best])]
    rivals += [name for name in columns if share[name] > _NEARLY_ALL >= share[best]]
    if rivals:
        shares = (f"{name!r} ({share[name]:.0%} of the rated items)" for name in (best, rivals[0]))
        raise InputError(
            f"{account.source}: the items' ids could be {' or '.join(shares)}. Choose with "
            "--set dataset.columns.titled_item=NAME, or its position."
        )
    for role in roles[1:]:
        del cells.columns[role], account.columns[role]
    cells.columns["titled_item"], account.columns["titled_item"] = columns[best], best
    account.unused_columns += [name for name in columns if name != best]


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
