"""Deciding which column plays which role."""

from collections.abc import Mapping

from recbench.core.errors import InputError, unknown
from recbench.readers.formats.table import Table
from recbench.readers.headerless import without_names
from recbench.readers.roles import USUAL, Role, cannot_tell, plain


def choose_columns(table: Table, roles: Mapping[str, Role]) -> dict[str, int]:
    """The place of each role that the table has."""
    places = {
        name: _given_place(table, name, role.given)
        for name, role in roles.items()
        if role.given is not None and role.given is not False
    }
    # Titles may serve as the items' ids.
    exclusive = [place for name, place in places.items() if name != "title"]
    if len(set(exclusive)) < len(exclusive):
        raise InputError("dataset.columns gives one column two roles.")
    open_roles = {name: role for name, role in roles.items() if role.given is None}
    if table.header:
        # A column `id` mostly numbers the rows. In Kaggle's copy of Amazon's books it is the item.
        if "item" in open_roles and "reviewscore" in map(plain, table.header):
            open_roles["item"] = Role(USUAL["titled_item"])
        for name, role in open_roles.items():
            if (place := _by_name(table, name, role, places)) is not None:
                places[name] = place
    else:
        places = without_names(table, open_roles, places)
    if lacking := [name for name, role in roles.items() if role.required and name not in places]:
        raise cannot_tell(table, lacking)
    table.account.columns = {name: table.label(places[name]) for name in roles if name in places}
    unused = set(range(table.width)) - set(places.values())
    table.account.unused = [table.label(place) for place in sorted(unused)]
    return places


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
    assert table.header
    for tier in role.names:
        found = [
            place
            for place, cell in enumerate(table.header)
            if plain(cell) in tier.split() and (name == "title" or place not in taken.values())
        ]
        if len(found) > 1:
            both = " or ".join(f"'{table.header[at]}' (column {at + 1})" for at in found[:2])
            raise InputError(
                f"{table.account.source}: the {name} column could be {both}. Choose with "
                f"--set dataset.columns.{name}=NAME, or its position."
            )
        if found:
            return found[0]
    return None
