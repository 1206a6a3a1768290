"""Deciding which column plays which role."""

import re
from collections.abc import Mapping, Sequence

from recbench.core.errors import InputError, unknown
from recbench.readers.formats.lists import ID, entries_of, holds_lists, lists_ids
from recbench.readers.formats.table import Table
from recbench.readers.formats.values import LIKE_A_TIME, NO_VALUE
from recbench.readers.roles import HISTORIES, LISTS, NEXT_ITEMS, PARALLEL, USUAL, Role, plain

# Only MovieLens separates by `::`, so such a file has its order.
_MOVIELENS = {"user": 1, "item": 2, "rating": 3, "time": 4}
_ASIN = re.compile(r"B0[0-9A-Z]{8}|\d{9}[\dX]")
_REVIEWER = re.compile(r"A[0-9A-Z]{7,}")
_NUMBER = re.compile(r"[\d.,]+")
_YEAR = re.compile(r"(18|19|20)\d\d(\.0)?")
_STARS = re.compile(r"-?(\d\d?|100)([.,]\d+)?")
_RATING = re.compile(r"-?\d{1,3}([.,]\d+)?")
# So many characters hold the last two items of a list.
_END = 200
_AS_LINES = (
    " But if each line is a user and then that user's items, use --set dataset.row=sequence."
)


def choose_columns(table: Table, roles: Mapping[str, Role]) -> dict[str, int]:
    """The place of each role that the table has."""
    given = {name: role.given for name, role in roles.items() if role.given is not None}
    places = {name: _given_place(table, name, at) for name, at in given.items() if at is not False}
    # Titles may serve as the items' ids.
    exclusive = [place for name, place in places.items() if name != "title"]
    if len(set(exclusive)) < len(exclusive):
        raise InputError("dataset.columns gives one column two roles.")
    open_roles = {name: role for name, role in roles.items() if name not in given}
    if table.header:
        # A column `id` mostly numbers the rows. In Kaggle's copy of Amazon's books it is the item.
        if "item" in open_roles and "reviewscore" in map(plain, table.header):
            open_roles["item"] = Role(USUAL["titled_item"])
        for name, role in open_roles.items():
            if role.has_rivals:
                places |= _all_by_name(table, name, role, places)
            elif name != "history" and (place := _by_name(table, name, role, places)) is not None:
                places[name] = place
        if "history" in roles:
            _place_lists(table, roles, places)
    else:
        places = _by_values(table, open_roles, places)
    if lacking := [name for name, role in roles.items() if role.required and name not in places]:
        raise _cannot_tell(table, lacking)
    seeks_history = "history" in roles and roles["history"].given is None
    if seeks_history and "history" not in places:
        _place_history_by_values(table, places)
    in_order = (name for name in (*roles, *places) if name in places)
    table.account.columns = {name: table.label(places[name]) for name in in_order}
    unused = set(range(table.width)) - set(places.values())
    table.account.unused_columns = [table.label(place) for place in sorted(unused)]
    if seeks_history and "history" not in places:
        table.account.remarks += _about_unused(table, sorted(unused), places["item"])
        _refuse_row_names(table, places)
    return places


def _place_history_by_values(table: Table, places: dict[str, int]) -> None:
    """Whatever its name, a list is a history if the user's next list adds the row's item to it."""
    user, item = places["user"], places["item"]
    for place in sorted(set(range(table.width)) - set(places.values())):
        rows = [(row[user], entries_of(row[place][-_END:]), row[item]) for row in table.head]
        steps = {(who, *end[-1:], own) for who, end, own in rows}
        are_steps = [(who, *end[-2:]) in steps for who, end, _ in rows if len(set(end)) > 1]
        # Pairs of small numbers, such as Amazon's helpful votes, may fit by chance.
        are_pairs = all(len(end) == 2 for _, end, _ in rows)
        if not are_pairs and sum(are_steps) > max(2, 0.6 * len(are_steps)):
            places["history"] = place
            table.account.found_history = (table.header and table.header[place]) or place + 1
            return


def _refuse_row_names(table: Table, places: Mapping[str, int]) -> None:
    """R does not count its row names as a column, so positions are easily one too low."""
    is_used = table.has_row_names and 0 in (places["user"], places["item"])
    if is_used and holds_lists([row[places["item"]] for row in table.head]) is False:
        raise InputError(
            f"Column 1 of {table.account.source} has its row names, and {table.label(1)!r} is "
            "column 2. Give dataset.columns the columns' names, or their positions counted so."
        )


def _about_unused(table: Table, unused: Sequence[int], item: int) -> list[str]:
    """A history or a next item under an unknown name would lose each user an event."""
    is_list = lists_ids([row[item] for row in table.head])
    for place in unused:
        cells, label = [row[place] for row in table.head], table.label(place)
        if is_list and place > item and _matching(table, [place], ID) and "len" not in plain(label):
            what, role = "each row's next item", "item"
        elif not is_list and lists_ids(cells):
            what, role = "the items before each row's own", "history"
        else:
            continue
        return [
            f"{table.account.source} has {label!r}, which is not used. If it holds {what}, add "
            f"--set dataset.columns.{role}={place + 1}."
        ]
    return []


def _given_place(table: Table, role: str, given: str | int) -> int:
    if isinstance(given, int):
        if 1 <= given <= table.width:
            return given - 1
        fault = f"has {table.width} columns, counted from 1"
    elif table.header:
        for same in (str.strip, plain):
            found = [at for at, name in enumerate(table.header) if same(name) == same(given)]
            if len(found) == 1:
                return found[0]
        if not found:
            raise InputError(f"{table.account.source}: {unknown('column', given, table.header)}")
        fault = "has several such columns; give a position"
    else:
        fault = "has no header; give a position, or set dataset.header=true"
    raise InputError(f"dataset.columns.{role} is {given!r}, but {table.account.source} {fault}.")


def _by_name(table: Table, name: str, role: Role, taken: Mapping[str, int]) -> int | None:
    free = [place for place in range(table.width) if name == "title" or place not in taken.values()]
    for tier in role.names:
        found = [place for place in free if plain(table.header[place]) in tier.split()]
        if len(found) > 1:
            both = " or ".join(f"'{table.header[at]}' (column {at + 1})" for at in found[:2])
            raise InputError(
                f"{table.account.source}: the {name} column could be {both}. Choose with "
                f"--set dataset.columns.{name}=NAME, or its position."
            )
        if found:
            return found[0]
    return None


def _all_by_name(table: Table, name: str, role: Role, taken: Mapping[str, int]) -> dict[str, int]:
    """By preference. The first has the role, and the others are called `ROLE 2` and so on."""
    free = [place for place in range(table.width) if place not in taken.values()]
    tiers = (tier.split() for tier in role.names)
    found = dict.fromkeys(at for tier in tiers for at in free if plain(table.header[at]) in tier)
    return {f"{name} {rank}" if rank > 1 else name: at for rank, at in enumerate(found, 1)}


def _place_lists(table: Table, roles: Mapping[str, Role], places: dict[str, int]) -> None:
    """A list is a history beside the item's column, and without that the items themselves."""

    def find(names: str) -> int | None:
        return _by_name(table, "history", Role(names.split()), places)

    def take(role: str, names: str) -> None:
        if role not in places and (place := find(names)) is not None:
            places[role] = place

    if roles["item"].given is roles["history"].given is None and "item" in places:
        cells = [row[places["item"]] for row in table.head]
        if holds_lists(cells) and find(NEXT_ITEMS) is not None:
            places["history"] = places.pop("item")
    if "item" not in places and ("history" in places or find(LISTS) is not None):
        take("item", NEXT_ITEMS)
    if roles["history"].given is None:
        own = plain(table.header[places["item"]]) if "item" in places else ""
        is_plain_item = own and own not in NEXT_ITEMS.split()
        is_given = roles["item"].given is not None
        names = f"history{own} {own}list " * bool(own) + f"{own}s " * is_given
        take("history", names + (HISTORIES if is_plain_item else LISTS))
    if "item" not in places and "history" in places:
        # Beside a history, a column of an unknown name may well be the next item.
        is_past = plain(table.header[places["history"]]).startswith("hist")
        if not is_past or len(places) == table.width:
            places["item"] = places.pop("history")
    is_list = "item" in places and plain(table.header[places["item"]]) in LISTS.split()
    for role, names in PARALLEL.items():
        if role in roles and roles[role].given is not False:
            if "history" in places:
                take(f"history_{role}", names)
            elif is_list and roles[role].given is None and (place := find(names)) is not None:
                places[role] = place


def _by_values(table: Table, roles: Mapping[str, Role], given: dict[str, int]) -> dict[str, int]:
    """Columns that have no names are told apart by their place and their values."""
    places = dict(given)
    free = [place for place in range(table.width) if place not in given.values()]

    def take(name: str, candidates: Sequence[int]) -> None:
        if name in roles and name not in places and len(candidates) == 1:
            places[name] = candidates[0]
            free.remove(candidates[0])

    # Amazon's editions order these two differently, but their ids cannot be mistaken.
    if len(reviewers := _matching(table, free, _REVIEWER)) == 1 and "user" in roles:
        free_ids = [place for place in free if abs(place - reviewers[0]) == 1]
        products, rest = _matching(table, free_ids, _ASIN), range(2, table.width)
        # A Unix time has the shape of an ISBN.
        is_list = _matching(table, rest, _ASIN) == list(rest) != _matching(table, rest, LIKE_A_TIME)
        if len(products) == 1 and not is_list:
            take("user", reviewers)
            take("item", products)
    published = _published_positions(table, roles)
    # A publisher's file may lack its ratings, and then times stand in their place.
    if published.get("rating") == table.width and _matching(table, free[-1:], LIKE_A_TIME):
        take("time", free[-1:])
    for name, position in published.items():
        take(name, [place for place in free if place + 1 == position])
    if any(role.required and name not in places for name, role in roles.items()):
        return places

    if free[:1] == [0] and _starts_with_an_index(table):
        free.remove(0)
    for name, shape in (("time", LIKE_A_TIME), ("rating", _RATING)):
        if name in roles and name not in places and roles[name].published is not False:
            if len(candidates := _matching(table, free, shape)) > 1:
                raise _cannot_tell(table, [name])
            take(name, candidates)
    return places


def _published_positions(table: Table, roles: Mapping[str, Role]) -> dict[str, int]:
    """Empty unless the table has the publisher's shape, perhaps after an index column."""
    positions = {name: role.published for name, role in roles.items() if role.published}
    if not positions and table.account.separator == "::":
        positions = _MOVIELENS
    if "titled_item" in roles or "title" in positions:
        # Numbers in the second column are no titles: years, say, or ids after an index.
        if _matching(table, [1], _NUMBER):
            if _starts_with_an_index(table):
                return {}
            # The Netflix Prize has an id, a year and a title.
            has_years = table.width == 3 and _matching(table, [1], _YEAR)
            return {"titled_item": 1} | ({"title": 3} if has_years else {})
        return positions
    for shift in range(1 + _starts_with_an_index(table)):
        shifted = {name: position + shift for name, position in positions.items()}
        rating = [at - 1 for name, at in shifted.items() if name == "rating" and at <= table.width]
        has_ratings = not rating or any(_matching(table, rating, s) for s in (_STARS, LIKE_A_TIME))
        is_wider = any(any(row[max(shifted.values(), default=0) :]) for row in table.head)
        if has_ratings and not is_wider:
            return shifted
    return {}


def _starts_with_an_index(table: Table) -> bool:
    return [row[0] for row in table.head] == list(map(str, range(len(table.head))))


def _matching(table: Table, places: Sequence[int], shape: re.Pattern[str]) -> list[int]:
    def share(place: int) -> float:
        cells = [row[place] for row in table.head if row[place].lower() not in NO_VALUE]
        return sum(bool(shape.fullmatch(cell)) for cell in cells) / max(1, len(cells))

    return [place for place in places if share(place) > 0.8]


def _cannot_tell(table: Table, roles: Sequence[str]) -> InputError:
    source, what = table.account.source, " and ".join(role.replace("_", " ") for role in roles)
    if table.header:
        options = " ".join(f"--set dataset.columns.{role}=NAME" for role in roles)
        options += ", or do without titles: dataset.columns.title=false" * ("title" in roles)
        options += f".{_AS_LINES[:-1]}" * (list(roles) == ["item"] and table.account.unit == "line")
        if len(roles) > 1 and roles[0] == "user" and table.account.form == "JSON":
            options += ". But if those are users, use --set dataset.row=sequence"
        names = ", ".join(repr(name[:40]) for name in table.header[:20])
        fault = f"has no usual name for the {what} among {names}"
        return InputError(f"{source} {fault}. Use {options}.")
    options = " ".join(f"--set dataset.columns.{role}=N" for role in roles)
    first = ", ".join(repr(cell[:40]) for cell in table.head[0][:8]) if table.head else "nothing"
    as_lines = _AS_LINES * (roles[-1] in ("user", "item", "rating") and table.width > 2)
    return InputError(
        f"{source} is {table.account.form}, so its {what} could be in more than one column. It "
        f"starts with {first}. Give positions, counted from 1: {options}.{as_lines}"
    )
