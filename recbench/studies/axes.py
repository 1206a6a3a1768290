"""The combinations of a grid's axes, as dotted settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from recbench.core.errors import InputError
from recbench.core.options import Choice, flatten
from recbench.settings import Settings
from recbench.studies.file import Grid

Dotted = dict[str, Any]

_NAMED = {name for name, field in Settings.model_fields.items() if hasattr(field.default, "name")}


@dataclass(frozen=True)
class Asked:
    is_audit: bool
    values: Dotted


def dotted(values: Mapping[str, Any]) -> Dotted:
    """Groups as dotted names, with short forms such as `split: random` written out."""
    flat = flatten(values)
    return {f"{key}.name" if key in _NAMED else key: value for key, value in flat.items()}


def over(*layers: Dotted) -> Dotted:
    """The order is kept too, since `sample: null` and `sample.users` undo one another."""
    merged: Dotted = {}
    for layer in layers:
        merged = {key: value for key, value in merged.items() if key not in layer} | layer
    return merged


def combinations(layers: Sequence[Grid], seeds: int | None) -> Iterator[Asked]:
    """An audit trains nothing, so the first seed serves it."""

    def last(axis: str) -> Any:
        saying = (layer for layer in layers[::-1] if axis in layer.model_fields_set)
        return getattr(next(saying, layers[0]), axis)

    def entries(axis: str, section: str) -> list[Dotted]:
        return [dotted({section: entry.model_dump(exclude_unset=True)}) for entry in last(axis)]

    grounds = [entries("datasets", "dataset"), [_backbone(entry) for entry in last("backbones")]]
    seeded = [{"seed": seed} for seed in (range(seeds) if seeds else last("seeds"))]
    models, audits = entries("models", "model"), [dotted({"audit": own}) for own in last("audits")]
    if audits:
        for each in product(*filter(None, [*grounds, audits, seeded[:1]])):
            yield Asked(True, over(*each))
    if models or not audits:
        for each in product(*filter(None, [*grounds, models, entries("leaks", "leak"), seeded])):
            yield Asked(False, over(*each))


def _backbone(entry: Choice) -> Dotted:
    own = entry.model_dump(exclude_unset=True)
    endpoint = own.pop("endpoint", False)
    if endpoint is False:
        return dotted({"backbone": own})
    if not (entry.name and (endpoint is True or isinstance(endpoint, dict))):
        raise InputError("A backbone on a server is written as `{name: MODEL, endpoint: true}`.")
    options = {"model": entry.name} | ({} if endpoint is True else endpoint)
    return dotted({"backbone": own, "endpoint": options})
