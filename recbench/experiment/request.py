"""From the arguments of `evaluate` and its kin to settings."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recbench.core.errors import InputError
from recbench.settings import Settings, Values, resolve_settings

Data: TypeAlias = str | Path | pd.DataFrame
Frames: TypeAlias = dict[str, pd.DataFrame]

_CHOICES = ("model", "leak", "dataset", "task", "split", "backbone")


def resolve_request(
    named: Values,
    data: Data | None,
    items: Data | None,
    config: str | Path | None,
    options: Values | None,
) -> tuple[Settings, Frames]:
    flags, frames = flags_and_frames(named, data, items)
    return resolve_settings(Path(config) if config else None, flags, options or {}), frames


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
