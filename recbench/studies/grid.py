"""From a study's grids to the settings of each cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from recbench.config import Settings, resolve_settings
from recbench.errors import InputError
from recbench.options import flatten
from recbench.registry import Registry
from recbench.runs.chosen import with_real_sources
from recbench.stages.digests import digest
from recbench.studies.file import Design, Grid
from recbench.studies.labels import label_all
from recbench.studies.plugins import spelled_out

Dotted = dict[str, Any]

_AXES = {"datasets": "dataset", "backbones": "backbone", "models": "model", "leaks": "leak"}
_NAMED = {name for name, field in Settings.model_fields.items() if hasattr(field.default, "name")}


@dataclass(frozen=True)
class Cell:
    label: str
    settings: Settings


def expand(
    design: Design, preset: str, seeds: int | None, flags: Dotted, registry: Registry
) -> list[Cell]:
    """Each distinct cell in grid order, with every name and option checked. No data is read."""
    asked: list[Dotted] = []
    offered: Dotted = {}
    for layers in design.grids(preset):
        shared = _over(*(dotted(layer.settings) for layer in layers))
        if "preset" in shared:
            raise InputError("A study's `preset` stands beside its `settings`, not among them.")
        offered |= shared | flags
        for entries in _combinations(layers, seeds):
            names = _over(shared, entries, flags)
            below, above = (_applicable(layer, names, registry) for layer in (shared, flags))
            asked.append(_over(below, entries, above, {"preset": preset}))
    # An option that suits no cell is given to the first, whose plugin then says what is wrong.
    asked[0] |= {key: offered[key] for key in offered if not any(key in each for each in asked)}

    distinct: dict[str, tuple[Dotted, Settings]] = {}
    for each in asked:
        values, settings = _resolved(each, registry)
        distinct.setdefault(digest(spelled_out(settings, registry)), (values, settings))
    labels = label_all([values for values, _ in distinct.values()])
    return [Cell(label, each[1]) for label, each in zip(labels, distinct.values(), strict=True)]


def dotted(values: Mapping[str, Any]) -> Dotted:
    """Groups as dotted names, with short forms such as `split: random` written out."""
    flat = flatten(values)
    return {f"{key}.name" if key in _NAMED else key: value for key, value in flat.items()}


def _over(*layers: Dotted) -> Dotted:
    """The order is kept too, since `sample: null` and `sample.users` undo one another."""
    merged: Dotted = {}
    for layer in layers:
        merged = {key: value for key, value in merged.items() if key not in layer} | layer
    return merged


def _combinations(layers: Sequence[Grid], seeds: int | None) -> Iterator[Dotted]:
    def last(axis: str) -> Any:
        return next((entries for layer in layers[::-1] if (entries := getattr(layer, axis))), [])

    axes = [
        [dotted({section: entry.model_dump(exclude_unset=True)}) for entry in last(axis)]
        for axis, section in _AXES.items()
    ]
    axes.append([{"seed": seed} for seed in (range(seeds) if seeds else last("seeds"))])
    return (_over(*entries) for entries in product(*filter(None, axes)))


def _applicable(layer: Dotted, names: Dotted, registry: Registry) -> Dotted:
    """An option for all cells reaches only the models and leaks that have it."""
    known = {"model": {"name"}, "leak": {"name"}}
    for section, kind in (("model", "model"), ("leak", "scenario")):
        if (name := names.get(f"{section}.name")) is not None:
            known[section] |= set(registry.get(kind, str(name)).Options.model_fields)
    paths = ((key, *key.split(".")) for key in layer)
    return {
        key: layer[key]
        for key, section, *option in paths
        if section not in known or option[0] in known[section]
    }


def _resolved(values: Dotted, registry: Registry) -> tuple[Dotted, Settings]:
    settings = resolve_settings(None, {}, values)
    if settings.model.name is None:
        raise InputError("The study names no model. Add a line such as `models: [tallrec]`.")
    if not registry.get("model", settings.model.name).uses_backbone:
        values = {key: value for key, value in values.items() if not key.startswith("backbone.")}
    return values, with_real_sources(resolve_settings(None, {}, values), registry)
