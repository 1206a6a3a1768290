"""`recbench data`."""

from pathlib import Path
from typing import Annotated, Any

from recbench.cli.flags import argument, command_for, optional
from recbench.cli.output import console, show
from recbench.core import progress
from recbench.core.errors import InputError, unknown
from recbench.core.registry import Registry
from recbench.experiment.request import resolve_request
from recbench.experiment.unused import all_but, unused_notes
from recbench.interop.description import describe_data
from recbench.reporting.views.data import data_view
from recbench.results.data import DataResult


def _describe(
    source: str,
    dataset: str | None = None,
    items: Path | None = None,
    split: str | None = None,
    config: Path | None = None,
    options: dict[str, Any] | None = None,
    plugins: list[Path] | None = None,
) -> DataResult:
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
    request = resolve_request(named, None, items, config, options, registry)
    with progress.showing(True):
        result = describe_data(request.settings, registry)
    inert = all_but(["dataset", "sample", "split"], "The data is only read and split")
    notes = [*result.notes, *unused_notes(request.set_by_user(registry), inert)]
    return result.model_copy(update={"notes": notes})


@command_for(
    _describe,
    source=Annotated[str, argument("PATH-or-NAME", "A file, a folder or a data set's name.")],
    dataset=optional(str, "NAME", "Read the path as this data set."),
)
def data_command(result: DataResult, workspace: Path | None, as_json: bool) -> None:
    show(result, as_json, data_view(result, "█" if console().encoding.startswith("utf") else "#"))
