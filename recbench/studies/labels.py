"""Naming cells by what tells them apart."""

from collections.abc import Mapping, Sequence
from typing import Any

_ALWAYS = ("model.name", "leak.name")
_BY_NAME = ("dataset.name", "backbone.name")
_OF_REPLIES = ("endpoint.api", "endpoint.edition")


def label_all(cells: Sequence[Mapping[str, Any]]) -> list[str]:
    """From each cell's dotted settings to a label such as `binllm, mixed, seed 1`."""
    cells = list(map(_served, cells))
    keys = dict.fromkeys([*_ALWAYS, *_BY_NAME, *(key for cell in cells for key in cell)])
    shown = [key for key in keys if key != "seed" and (key in _ALWAYS or _varies(key, cells))]
    labels = []
    for cell in cells:
        parts = [_part(key, cell[key]) for key in shown if key in cell]
        labels.append(", ".join([*parts, f"seed {cell.get('seed', 0)}"]))
    return labels


def _served(cell: Mapping[str, Any]) -> Mapping[str, Any]:
    """A served model stands where a backbone would. How fast it is asked tells nothing apart."""
    if not (url := cell.get("endpoint.url")) and not cell.get("endpoint.model"):
        return cell
    name = f"{cell.get('endpoint.model') or 'the model'} at {url or 'an endpoint'}"
    own = (key for key in cell if not key.startswith("endpoint.") or key in _OF_REPLIES)
    return {key: cell[key] for key in own} | {"backbone.name": name}


def _varies(key: str, cells: Sequence[Mapping[str, Any]]) -> bool:
    """Whether cells of one model and leak differ in it."""
    values: dict[tuple[Any, ...], set[str]] = {}
    for cell in cells:
        values.setdefault(tuple(map(cell.get, _ALWAYS)), set()).add(repr(cell.get(key)))
    return any(len(found) > 1 for found in values.values())


def _part(key: str, value: Any) -> str:
    if key in (*_ALWAYS, *_BY_NAME):
        return str(value or "no leak")
    return f"{key.removesuffix('.name')}={value}"
