"""From the arguments of `evaluate` and its kin to settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recbench.core.errors import InputError
from recbench.settings import Settings, resolve_settings

Data: TypeAlias = str | Path | pd.DataFrame
Frames: TypeAlias = dict[str, pd.DataFrame]


def resolve_request(
    named: Mapping[str, Any],
    data: Data | None,
    items: Data | None,
    config: str | Path | None,
    options: Mapping[str, Any] | None,
) -> tuple[Settings, Frames]:
    flags, frames = flags_and_frames(named, data, items)
    return resolve_settings(Path(config) if config else None, flags, options or {}), frames


def flags_and_frames(
    named: Mapping[str, Any], data: Data | None, items: Data | None
) -> tuple[dict[str, Any], Frames]:
    """`named` holds dotted settings, with None for those that were not given."""
    paths, frames = paths_and_frames(data, items)
    flags = {key: value for key, value in named.items() if value is not None}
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
