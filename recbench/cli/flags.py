"""The flags that commands share, and commands whose flags are an API function's arguments."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from recbench.core.notes import table_follows
from recbench.data.options import SplitName
from recbench.results.labels import parse_tags
from recbench.settings import parse_assignments

Command = Callable[..., None]


def flag(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def optional(kind: Any, metavar: str, help: str, *names: str) -> Any:
    """The annotation of a flag that may be left out."""
    return Annotated[kind | None, flag(metavar, help, *names)]


_WORKSPACE = "Holds mlruns/, results/ and the cache. Default: RECBENCH_WORKSPACE, or here."
_ENDPOINT = "An OpenAI-compatible server. --backbone then names its model."
_DRY_RUN = "Train nothing: show what is left to do, and its tokens, hours, memory and disk."
_SET = "Any option of `recbench list`. Repeatable."

WorkspaceFlag = Annotated[Path | None, flag("DIR", _WORKSPACE)]
PluginsFlag = Annotated[list[Path] | None, flag("DIR", "A folder of plugin files. Repeatable.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document, and no table.")]

# By the name of the Python API's argument.
_FLAGS = {
    "task": optional(str, "NAME", "like or topn. Default: like, or topn for a generative model."),
    "split": optional(str, "NAME", f"{', '.join(get_args(SplitName))}."),
    "dataset": optional(str, "NAME", "A data set, which is then used whole."),
    "data": optional(Path, "PATH", "A data set's folder, or your own file."),
    "items": optional(Path, "PATH", "A file of titles, if it is kept elsewhere."),
    "backbone": optional(str, "ID", "A Hugging Face causal model or folder."),
    "adapter": optional(Path, "DIR", "Your trained PEFT adapter, used as it is on its base model."),
    "endpoint": optional(str, "URL", _ENDPOINT),
    "seed": optional(int, "N", "Decides the leak and training. Default: 0."),
    "preset": optional(str, "NAME", "Built-in settings. Default: quick."),
    "config": optional(Path, "FILE", "YAML settings, laid over the preset."),
    "options": optional(list[str], "KEY=VALUE", _SET, "--set"),
    "coins": optional(int, "N", "The release's coins. Default: a tenth of the rows, up to 1,000."),
    "device": optional(str, "D", "auto (the default), cpu, cuda or cuda:N."),
    "dry_run": Annotated[bool, typer.Option("--dry-run", help=_DRY_RUN)],
    "tflops": optional(float, "N", "For --dry-run: the device's TFLOP/s. An A100 reaches 150."),
    "run_name": optional(str, "NAME", "Call the run this, in MLflow and in its result."),
    "tags": optional(list[str], "KEY=VALUE", "Tag the runs and the result. Repeatable.", "--tag"),
    "experiment": optional(str, "NAME", "The MLflow experiment for the runs. Default: recbench."),
    "workspace": WorkspaceFlag,
    "plugins": PluginsFlag,
    "as_json": JsonFlag,
}
_LISTS, _PYTHON_ONLY = ("sources", "metrics", "columns"), ("progress", "slices")
_INTERRUPTED = "Interrupted. The same command goes on from the last checkpoint."


def command_for(function: Callable[..., Any], **own_flags: Any) -> Callable[[Command], Command]:
    """Make a command whose flags are the arguments of an API function, so the two cannot drift.

    It decorates `report(outcome, workspace, as_json)`, which prints what the function returned.
    """
    taken, flags = signature(function).parameters, _FLAGS | own_flags
    always = {"workspace": None, "plugins": None, "as_json": False}
    own = {name: p for name, p in taken.items() if name not in (*always, *_PYTHON_ONLY)}
    # Typer gives None for a list that was left out.
    defaults = {name: None if name in _LISTS else p.default for name, p in own.items()}
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=flags[name])
        for name, default in (defaults | always).items()
    ]

    def decorate(report: Command) -> Command:
        @table_follows()
        def command(**given: Any) -> None:
            given["options"] = parse_assignments(given.get("options") or [])
            given["tags"] = parse_tags(given.get("tags") or [])
            arguments = {name: given[name] for name in taken if given.get(name) is not None}
            try:
                # Whatever a plugin prints must not end up inside a JSON document.
                with redirect_stdout(sys.stderr):
                    outcome = function(*arguments.pop("sources", ()), **arguments)
            except KeyboardInterrupt:
                # Only what trains has a device, and checkpoints.
                if "device" in taken:
                    print(_INTERRUPTED, file=sys.stderr)
                raise typer.Exit(130) from None
            report(outcome, given["workspace"], given["as_json"])

        vars(command)["__signature__"] = Signature(parameters)
        return command

    return decorate
