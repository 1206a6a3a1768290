"""The roles that columns play, and the names that people give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recbench.readers.options import Column

# Each role's usual names in order of preference. Names in one string are equally good.
_ITEM = (
    "parentasin",
    "itemid item itemidx iid movieid productid asin bookid isbn artistid trackid songid newsid "
    "gameid businessid articleid animeid videoid placeid",
    "movie product",
)
_BEFORE = ("history", "hist", "his", "previous", "prev", "past", "sequence")
_IDS = ("itemid", "itemids", "items", "movieid", "movieids", "ids")
HISTORIES = " ".join(before + ids for before in _BEFORE for ids in _IDS) + (
    " itemidlist itemseq itemsequence itemhistory userhistory clickhistory history hist his "
    "sequence seq"
)
LISTS = f"{HISTORIES} itemlist itemids movieids items"
"""These name all of a row's items where no column names a single one."""
NEXT_ITEMS = (
    "targetitemid targetmovieid targetitem targetid target nextitemid nextitem next newitemid "
    "groundtruth answer"
)
PARALLEL = {
    "rating": "historyrating historyratings ratinglist ratingseq sequenceratings ratings",
    "time": "historytimestamp historytimestamps timestamplist timestampseq timelist "
    "timestamps times",
    "title": "historyitemtitle historyitemtitles historymovietitle historytitle historytitles "
    "titlelist itemtitles titles",
}
"""Lists that have an entry for each item of a list."""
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
    "history": (LISTS,),
    "titled_item": (*_ITEM, "id"),
}


@dataclass(frozen=True)
class Role:
    names: Sequence[str] = ()
    """As in `USUAL`."""
    given: Column = None
    """What the user said."""
    published: int | None = None
    """Its position where the publisher's file has no header; False if that file lacks it."""
    required: bool = False
    has_rivals: bool = False
    """Whether to read every column that has one of its names, so that values can decide."""
    is_prose: bool = False
    """Whether its cells may hold the separator without quotes."""

    def is_named(self, cell: str) -> bool:
        given = [plain(self.given)] if isinstance(self.given, str) else []
        return plain(cell) in [*" ".join(self.names).split(), *given]


def plain(name: str) -> str:
    """Without case, spaces, punctuation, and the type that RecBole adds."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.strip().casefold())


def named_roles(cells: Sequence[str], roles: Mapping[str, Role]) -> int:
    return sum(any(map(role.is_named, cells)) for role in roles.values())
