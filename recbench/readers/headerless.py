"""Telling columns apart by their place and their values, where they have no names."""

import re
from collections.abc import Mapping, Sequence

from recbench.readers.formats.table import Table
from recbench.readers.roles import Role, cannot_tell

# Only MovieLens separates by `::`, so such a file has its order.
_MOVIELENS = ("user", "item", "rating", "time")
_ASIN = re.compile(r"B0[0-9A-Z]{8}|\d{9}[\dX]")
_REVIEWER = re.compile(r"A[0-9A-Z]{7,}")
_NUMBER = re.compile(r"[\d.,]+")
_STARS = re.compile(r"-?(\d\d?|100)([.,]\d+)?")
_RATING = re.compile(r"-?\d{1,3}([.,]\d+)?")
_TIME = re.compile(r"\d{9,}([.,]\d+)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|\d\d? [A-Za-z]{3,} \d{4}.*")


def without_names(table: Table, roles: Mapping[str, Role], given: dict[str, int]) -> dict[str, int]:
    places = dict(given)
    free = [place for place in range(table.width) if place not in given.values()]

    def take(name: str, candidates: Sequence[int]) -> None:
        if name in roles and name not in places and len(candidates) == 1:
            places[name] = candidates[0]
            free.remove(candidates[0])

    # Amazon's editions order these two differently, but their ids cannot be mistaken.
    if len(reviewers := _matching(table, free, _REVIEWER)) == 1 and "user" in roles:
        free_ids = [place for place in free if abs(place - reviewers[0]) == 1]
        if len(products := _matching(table, free_ids, _ASIN)) == 1:
            take("user", reviewers)
            take("item", products)
    published = _published_positions(table, roles)
    # A publisher's file may lack its ratings, and then times stand in their place.
    if published.get("rating") == table.width and _matching(table, free[-1:], _TIME):
        take("time", free[-1:])
    for name, position in published.items():
        take(name, [place for place in free if place + 1 == position])
    if any(role.required and name not in places for name, role in roles.items()):
        return places

    if free[:1] == [0] and _starts_with_an_index(table):
        free.remove(0)
    for name, shape in (("time", _TIME), ("rating", _RATING)):
        if name in roles and name not in places and roles[name].published is not False:
            if len(candidates := _matching(table, free, shape)) > 1:
                raise cannot_tell(table, [name])
            take(name, candidates)
    return places


def _published_positions(table: Table, roles: Mapping[str, Role]) -> dict[str, int]:
    """Empty unless the table has the publisher's shape, perhaps after an index column."""
    positions = {name: r.published for name, r in roles.items() if isinstance(r.published, int)}
    positions = {name: position for name, position in positions.items() if position}
    if not positions and table.separator == "::":
        positions = {name: at for at, name in enumerate(_MOVIELENS, 1)}
    if "titled_item" in roles or "title" in positions:
        # Numbers in the second column are no titles: years, say, or ids after an index.
        if _matching(table, [1], _NUMBER):
            return {} if _starts_with_an_index(table) else {"titled_item": 1}
        return positions
    for shift in range(1 + _starts_with_an_index(table)):
        shifted = {name: position + shift for name, position in positions.items()}
        rating = [at - 1 for name, at in shifted.items() if name == "rating" and at <= table.width]
        has_ratings = not rating or any(_matching(table, rating, s) for s in (_STARS, _TIME))
        is_wider = any(any(row[max(shifted.values(), default=0) :]) for row in table.head)
        if has_ratings and not is_wider:
            return shifted
    return {}


def _starts_with_an_index(table: Table) -> bool:
    return [row[0] for row in table.head] == list(map(str, range(len(table.head))))


def _matching(table: Table, places: Sequence[int], shape: re.Pattern[str]) -> list[int]:
    def share(place: int) -> float:
        cells = [row[place] for row in table.head if row[place]]
        return sum(bool(shape.fullmatch(cell)) for cell in cells) / max(1, len(cells))

    return [place for place in places if share(place) > 0.8]
