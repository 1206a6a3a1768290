"""A limit on nesting, so that nothing that walks a user's values runs out of stack."""

import json
from collections.abc import Mapping
from typing import Any

from recbench.core.errors import InputError

DEEPEST = 32
# A document holds settings, some levels down.
_DEEPEST_DOCUMENT = 2 * DEEPEST


def parse_json(text: bytes, source: object) -> Any:
    try:
        document = json.loads(text)
    except RecursionError:
        raise too_deep(source, _DEEPEST_DOCUMENT) from None
    require_shallow(document, source, _DEEPEST_DOCUMENT)
    return document


def require_shallow(value: Any, source: object, deepest: int = DEEPEST) -> None:
    """This also refuses a value that holds itself."""
    level = [value]
    for _ in range(deepest + 1):
        groups = {id(each): each for each in level if isinstance(each, list | tuple | Mapping)}
        if not groups:
            return
        inside = (each.values() if isinstance(each, Mapping) else each for each in groups.values())
        level = [inner for each in inside for inner in each]
    raise too_deep(source, deepest)


def too_deep(source: object, deepest: int = DEEPEST) -> InputError:
    return InputError(f"Cannot read {source}: its nesting passes the limit of {deepest} levels.")
