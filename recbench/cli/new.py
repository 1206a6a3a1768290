"""`recbench new`."""

from pathlib import Path
from typing import Annotated

import typer

from recbench.cli.shared import JsonFlag, WorkspaceFlag, command_line, console, flag, print_json
from recbench.testing.scaffold import write_plugin

_TRIALS = {
    "model": "eval --model {} --leak in-domain",
    "llm": "eval --model {} --leak in-domain",
    "scenario": "eval --model item-rate --leak {}",
    "dataset": "eval --model item-rate --leak in-domain --dataset {}",
    "mitigation": "eval --model mf --leak in-domain --mitigation {}",
    "probe": "audit --backbone EleutherAI/pythia-14m --set audit.probes={}",
    "metric": "eval --model itemknn --task topn --leak in-domain --set task.metrics={}",
    "detector": "audit --backbone EleutherAI/pythia-14m --set audit.detectors={}",
    "template": "eval --model icl --leak in-domain --set leak.template={}",
}


def command(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help=f"{', '.join(_TRIALS)}. An llm is a model that answers yes or no.",
        ),
    ],
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of a-z, 0-9, '-' and '_'.")],
    plugins: Annotated[
        list[Path] | None, flag("DIR", "Where to write. Default: the first of RECBENCH_PLUGINS.")
    ] = None,
    workspace: WorkspaceFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a short plugin that runs at once, for you to edit."""
    template = "scenario" if kind == "leak" else kind
    file = write_plugin(template, name, plugins or ())
    folders = [word for folder in plugins or () for word in ("--plugins", str(folder))]
    trial = _TRIALS[template].format(name).split()
    commands = [
        command_line("check", name, *folders),
        command_line(*trial, *folders, workspace=workspace),
    ]
    if as_json:
        print_json({"name": name, "file": str(file), "next": commands})
    else:
        console().print("\n  ".join([f"Wrote {file}. Next:", *commands]), soft_wrap=True)
