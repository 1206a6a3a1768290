"""`recbench data`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from recbench.cli.shared import (
    ConfigFlag,
    ItemsFlag,
    JsonFlag,
    PluginsFlag,
    SetFlag,
    SplitFlag,
    WorkspaceFlag,
    argument,
    console,
    flag,
    show,
)
from recbench.core import progress
from recbench.core.errors import InputError, unknown
from recbench.core.registry import Registry
from recbench.experiment.request import resolve_request
from recbench.interop.description import describe_data
from recbench.reporting.views.data import data_view
from recbench.settings import parse_assignments


def command(
    source: Annotated[str, argument("PATH-or-NAME", "A file, a folder or a data set's name.")],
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
    named = {"dataset": dataset, "split": split}
    if source and path.exists():
        named["dataset.path"] = str(path.absolute())
    elif source in (names := registry.of_kind("dataset")) and dataset in (None, source):
        named["dataset"] = source
    elif path.suffix or "/" in source or dataset:
        raise InputError(f"{source} does not exist.")
    else:
        raise unknown("path or data set", source, names)
    settings, _ = resolve_request(named, None, items, config, parse_assignments(assignments or []))
    with progress.showing(True), redirect_stdout(sys.stderr):
        result = describe_data(settings, registry)
    show(result, as_json, data_view(result, "█" if console().encoding.startswith("utf") else "#"))
