"""Reading the titles of items, from a file of their own or from beside the interactions."""

import pandas as pd

from recbench.core.errors import InputError
from recbench.readers.cells import Cells, Source, read_cells
from recbench.readers.formats.account import Account
from recbench.readers.formats.values import to_ids, to_title, without_float_spelling
from recbench.readers.headers import drop_repeated_headers
from recbench.readers.options import ReadingOptions
from recbench.readers.roles import USUAL, Role, plain

# Titles that differ between one item's rows this often are something else, such as headlines.
_MOST_DISAGREEING = 0.1


def read_titles(source: Source, options: ReadingOptions) -> tuple[dict[str, str], Account]:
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
    items, titles = to_ids(cells.columns["titled_item"]), to_ids(cells.columns["title"])
    drop_repeated_headers(cells, {"titled_item": items, "title": titles})
    cells.leave_out((items.codes < 0) & (titles.codes < 0), "blank", "layout")
    cells.leave_out(items.codes < 0, "no item", "missing")
    cells.finish(options)
    items = without_float_spelling(items[cells.kept], cells.account.source)
    found, disagreeing = _one_title_each(items, titles[cells.kept])
    if not found:
        raise InputError(f"Every title in {cells.account.source} is empty.")
    _remark(cells.account, disagreeing)
    return found, cells.account


def titles_beside_events(cells: Cells, items: pd.Series, options: ReadingOptions) -> dict[str, str]:
    titles = to_ids(cells.columns["title"])[cells.kept]
    found, disagreeing = _one_title_each(items.array, titles)
    repeated = int((items.value_counts() > 1).sum())
    if options.columns.title is None and len(disagreeing) > max(1, _MOST_DISAGREEING * repeated):
        raise InputError(
            f"In {cells.account.source}, {len(disagreeing):,} items have several titles, such as "
            f"{disagreeing[0]!r}. If those head reviews, they would give ratings away: "
            "use --set dataset.columns.title=false. If not, name the column with that option."
        )
    _remark(cells.account, disagreeing)
    return found


def _one_title_each(
    items: pd.Categorical, titles: pd.Categorical
) -> tuple[dict[str, str], list[str]]:
    """Of several titles the first in the alphabet is kept, so that row order does not matter."""
    pairs = pd.DataFrame({"item": items, "title": titles}).dropna().drop_duplicates()
    found: dict[str, str] = {}
    disagreeing = set()
    for item, title in zip(pairs["item"], map(to_title, pairs["title"]), strict=True):
        if title and found.setdefault(item, title) != title:
            found[item] = min(found[item], title)
            disagreeing.add(item)
    return found, sorted(disagreeing)


def _remark(account: Account, disagreeing: list[str]) -> None:
    if disagreeing:
        account.remarks.append(
            f"{account.source} gives several titles to {len(disagreeing):,} of its items, such as "
            f"{disagreeing[0]!r}. The first in the alphabet is used."
        )
