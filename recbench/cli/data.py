"""`recbench data`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from recbench.cli.shared import (
    ConfigFlag,
    ItemsFlag,
    JsonFlag,
    PluginsFlag,
    SetFlag,
    SplitFlag,
    WorkspaceFlag,
    console,
    flag,
    print_json,
)
from recbench.core import progress
from recbench.core.errors import InputError, unknown
from recbench.core.registry import Registry
from recbench.interop.description import describe
from recbench.reporting.views.data import print_description
from recbench.settings import parse_assignments, resolve_settings


def command(
    source: Annotated[
        str, typer.Argument(metavar="PATH-or-NAME", help="A file, a folder or a data set's name.")
    ],
    dataset: Annotated[str | None, flag("NAME", "Read the path as this data set.")] = None,
    items: ItemsFlag = None,
    split: SplitFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how data is understood and split. A data set that is named is fetched first."""
    registry, path = Registry(plugins or ()), Path(source).expanduser()
    named = {"dataset.name": dataset, "split.name": split}
    if source and path.exists():
        named["dataset.path"] = str(path.absolute())
    elif source in (names := registry.of_kind("dataset")) and dataset in (None, source):
        named["dataset.name"] = source
    elif path.suffix or "/" in source or dataset:
        raise InputError(f"{source} does not exist.")
    else:
        raise unknown("path or data set", source, names)
    if items:
        named["dataset.items"] = str(items.expanduser().absolute())
    flags = {key: value for key, value in named.items() if value is not None}
    settings = resolve_settings(config, flags, parse_assignments(assignments or []))
    with progress.showing(True), redirect_stdout(sys.stderr):
        document = describe(settings, registry)
    if as_json:
        print_json(document)
    else:
        print_description(document, console())
