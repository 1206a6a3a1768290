"""The roles that columns play, and the names that people give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recbench.core.errors import InputError
from recbench.readers.formats.table import Table
from recbench.readers.options import Column

# Each role's usual names in order of preference. Names in one string are equally good.
_ITEM = (
    "parentasin",
    "itemid item itemidx iid movieid productid asin bookid isbn artistid trackid songid newsid "
    "gameid businessid articleid animeid videoid placeid",
    "movie product",
)
USUAL = {
    "user": ("userid user useridx uid reviewerid customerid visitorid memberid", "customer"),
    "item": _ITEM,
    "rating": ("rating ratings overall stars starrating bookrating reviewscore", "score", "label"),
    "time": (
        "timestamp unixreviewtime unixtime",
        "datetime createdat ratedat eventtime ts",
        "time date reviewtime reviewdate ratingdate",
    ),
    "title": ("title movietitle itemtitle booktitle producttitle itemname productname moviename",),
    "titled_item": (*_ITEM, "id"),
}


@dataclass(frozen=True)
class Role:
    names: Sequence[str] = ()
    """As in `USUAL`."""
    given: Column = None
    """What the user said."""
    published: Column = None
    """Its position where the publisher's file has no header; False if that file lacks it."""
    required: bool = False

    def is_named(self, cell: str) -> bool:
        given = [plain(self.given)] if isinstance(self.given, str) else []
        return plain(cell) in [*" ".join(self.names).split(), *given]


def plain(name: str) -> str:
    """Without case, spaces, punctuation, and the type that RecBole adds."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.strip().casefold())


def named_roles(cells: Sequence[str], roles: Mapping[str, Role]) -> int:
    return sum(any(map(role.is_named, cells)) for role in roles.values())


def cannot_tell(table: Table, roles: Sequence[str]) -> InputError:
    source, what = table.account.source, " and ".join(role.replace("_", " ") for role in roles)
    if table.header:
        options = " ".join(f"--set dataset.columns.{role}=NAME" for role in roles)
        options += ", or do without titles: dataset.columns.title=false" * ("title" in roles)
        names = ", ".join(repr(name[:40]) for name in table.header[:20])
        return InputError(
            f"{source} has no usual name for the {what} among {names}. Use {options}."
        )
    options = " ".join(f"--set dataset.columns.{role}=N" for role in roles)
    first = ", ".join(repr(cell[:40]) for cell in table.head[0][:8]) if table.head else "nothing"
    return InputError(
        f"{source} is {table.account.form}, so its {what} could be in more than one column. It "
        f"starts with {first}. Give positions, counted from 1: {options}."
    )
