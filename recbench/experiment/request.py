"""From the arguments of `evaluate` and its kin to settings."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pydantic_core import to_jsonable_python

from recbench.core.errors import InputError
from recbench.core.options import flatten, merge, nested
from recbench.core.registry import Plugin, Registry
from recbench.settings import Settings, Values, resolve_settings, users_layer

Data: TypeAlias = str | Path | pd.DataFrame
Frames: TypeAlias = dict[str, pd.DataFrame]

_CHOICES = ("model", "leak", "dataset", "task", "split", "backbone")


# A stored config.yaml spells out what a run has chosen for these.
_FILLED_IN = ("baseline", "task.threshold", "history.mode")


@dataclass(frozen=True)
class Request:
    settings: Settings
    frames: Frames
    typed: Values
    """The flags and assignments, in groups."""

    def set_by_user(self, registry: Registry) -> list[str]:
        """The options that were typed, and those of a file that are not as without the file."""
        settings = self.settings
        plugins = {
            "model": ("model", settings.model.name),
            "leak": ("scenario", settings.leak.name),
        }
        named = {section: name for section, (_, name) in plugins.items()}
        usual = resolve_settings(None, named, {"preset": settings.preset}, registry).model_dump()
        for section, (kind, name) in plugins.items():
            options = registry.of_kind(kind).get(str(name).partition(":")[0], Plugin).Options
            defaults = nested({option: default for option, default, _ in options.describe()})
            usual[section] = merge(defaults, usual[section])
        changed = differing(settings.model_dump(), usual)
        typed = [name for name, value in flatten(self.typed).items() if value is not None]
        return list(dict.fromkeys([*typed, *(name for name in changed if name not in _FILLED_IN)]))


def differing(values: Values, usual: Values) -> list[str]:
    """The dotted names of the `values` that are neither null nor usual."""
    own, defaults = (flatten(to_jsonable_python(each, fallback=str)) for each in (values, usual))
    # A stored config.yaml pins the backbone's revision.
    own["backbone.name"] = own["backbone.name"].partition("@")[0]
    return [name for name, value in own.items() if value not in (None, defaults.get(name))]


def resolve_request(
    named: Values,
    data: Data | None,
    items: Data | None,
    config: str | Path | None,
    options: Values | None,
    registry: Registry | None = None,
) -> Request:
    flags, frames = flags_and_frames(named, data, items)
    settings = resolve_settings(Path(config) if config else None, flags, options or {}, registry)
    return Request(settings, frames, users_layer(None, flags, options or {}))


def resolve_model_request(named: Values, *given: Any, registry: Registry) -> Request:
    """As `resolve_request`, but the `model` may be a class.

    With an endpoint, `backbone` names the model that it is asked for.
    """
    if not isinstance(named["model"], str | None):
        named = {**named, "model": registry.adopt("model", named["model"])}
    resolve = partial(resolve_request, registry=registry)
    request = resolve(named, *given)
    if not (request.settings.endpoint.url and named.get("backbone") is not None):
        return request
    return resolve({**named, "backbone": None, "endpoint.model": named["backbone"]}, *given)


def flags_and_frames(
    named: Values, data: Data | None, items: Data | None
) -> tuple[dict[str, Any], Frames]:
    """`named` holds settings, with None for those not given. `model` is short for `model.name`."""
    paths, frames = paths_and_frames(data, items)
    given = {key: value for key, value in named.items() if value is not None}
    flags = {f"{key}.name" if key in _CHOICES else key: value for key, value in given.items()}
    if flags.get("dataset.name") == "":
        del flags["dataset.name"]
    flags |= {f"dataset.{option}": path for option, path in paths.items()}
    if "path" in frames and not flags.get("dataset.name"):
        flags["dataset.name"] = "file"
    return flags, frames


def paths_and_frames(data: Data | None, items: Data | None) -> tuple[dict[str, str], Frames]:
    """The data set's options `path` and `items`, by the form in which they were given."""
    paths, frames = {}, {}
    for option, source in (("path", data), ("items", items)):
        if isinstance(source, pd.DataFrame):
            frames[option] = source
        elif isinstance(source, str | os.PathLike):
            paths[option] = str(Path(source).expanduser().absolute())
        elif source is not None:
            raise InputError(f"Data must be a path or a DataFrame, not a {type(source).__name__}.")
    return paths, frames
