"""Flags and output that the commands share."""

import io
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from rich.console import Console

from recbench.data.options import SplitName
from recbench.reporting.blocks import Block, KeyValues, Section
from recbench.reporting.console import to_terminal
from recbench.results.base import Document
from recbench.settings import parse_assignments
from recbench.store.workspace import Workspace


def flag(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


BackboneFlag = Annotated[str | None, flag("ID", "A Hugging Face causal model or folder.")]
EndpointFlag = Annotated[
    str | None, flag("URL", "An OpenAI-compatible server. --backbone then names its model.")
]
DeviceFlag = Annotated[str | None, flag("D", "auto (the default), cpu, cuda or cuda:N.")]
TaskFlag = Annotated[str | None, flag("NAME", "like (the default) or topn.")]
DatasetFlag = Annotated[str | None, flag("NAME", "A data set, which is then used whole.")]
DataFlag = Annotated[Path | None, flag("PATH", "A data set's folder, or your own file.")]
PresetFlag = Annotated[str | None, flag("NAME", "Built-in settings. Default: quick.")]
ItemsFlag = Annotated[Path | None, flag("PATH", "A file of titles, if it is kept elsewhere.")]
SplitFlag = Annotated[str | None, flag("NAME", f"{', '.join(get_args(SplitName))}.")]
ConfigFlag = Annotated[Path | None, flag("FILE", "YAML settings, laid over the preset.")]
SetFlag = Annotated[
    list[str] | None, flag("KEY=VALUE", "Any option of `recbench list`. Repeatable.", "--set")
]
WorkspaceFlag = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="Holds mlruns/, results/ and the cache. Default: RECBENCH_WORKSPACE, or here.",
    ),
]
PluginsFlag = Annotated[
    list[Path] | None,
    typer.Option("--plugins", metavar="DIR", help="A folder of plugin files. May be repeated."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document, and no table.")]

# By the name of the Python API's argument.
_FLAGS = {
    "task": TaskFlag,
    "split": SplitFlag,
    "dataset": DatasetFlag,
    "data": DataFlag,
    "items": ItemsFlag,
    "backbone": BackboneFlag,
    "endpoint": EndpointFlag,
    "seed": Annotated[int | None, flag("N", "Decides the leak and training. Default: 0.")],
    "preset": PresetFlag,
    "config": ConfigFlag,
    "options": SetFlag,
    "device": DeviceFlag,
    "workspace": WorkspaceFlag,
    "plugins": PluginsFlag,
    "as_json": JsonFlag,
}

Command = Callable[..., None]


def command_for(function: Callable[..., Any], **own_flags: Any) -> Callable[[Command], Command]:
    """Make a command whose flags are the arguments of an API function, so the two cannot drift.

    It decorates `report(outcome, workspace, as_json)`, which prints what the function returned,
    and whose docstring is the command's help.
    """
    taken, flags = signature(function).parameters, _FLAGS | own_flags
    always = {"workspace": None, "plugins": None, "as_json": False}
    defaults = {name: p.default for name, p in taken.items() if name not in (*always, "progress")}
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=flags[name])
        for name, default in (defaults | always).items()
    ]

    def decorate(report: Command) -> Command:
        def command(**given: Any) -> None:
            given["options"] = parse_assignments(given.get("options") or [])
            arguments = {name: given[name] for name in taken if given.get(name) is not None}
            # Only what trains has a device, and checkpoints.
            with resumable() if "device" in taken else redirect_stdout(sys.stderr):
                outcome = function(**arguments)
            report(outcome, given["workspace"], given["as_json"])

        vars(command)["__signature__"], command.__doc__ = Signature(parameters), report.__doc__
        return command

    return decorate


@contextmanager
def resumable() -> Iterator[None]:
    """Around all that trains. Whatever a plugin prints must not end up inside a JSON document."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from the last checkpoint.", file=sys.stderr)
        raise typer.Exit(130) from None


def console() -> Console:
    """Users' text is never read as markup, and no character can crash a finished run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    return Console(markup=False, highlight=False, emoji=False)


def command_line(*words: str, workspace: Path | None = None) -> str:
    """A command to copy, which calls the program as the user did."""
    place = ["--workspace", str(workspace)] if workspace else []
    return shlex.join([os.environ.get("RECBENCH_COMMAND", "recbench"), *words, *place])


def links(report: Path, mlflow_url: str, workspace: Path | None) -> dict[str, str]:
    lines = {"Report": str(report), "MLflow": mlflow_url}
    if Workspace.at(workspace).uses_sqlite:
        lines[""] = f"(start it with: {command_line('ui', workspace=workspace)})"
    return lines


def print_links(report: Path, mlflow_url: str, workspace: Path | None, output: Console) -> None:
    to_terminal(Section("", [KeyValues(links(report, mlflow_url, workspace))]), output)


def show(result: Document, as_json: bool, *view: Block) -> None:
    """A command's one output."""
    if as_json:
        print(result.to_json())
        return
    output = console()
    with output.capture() as captured:
        to_terminal(Section("", view), output)
    # Only a section is set off by a blank line.
    print(captured.get().removeprefix("" if isinstance(view[0], Section) else "\n"), end="")


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
