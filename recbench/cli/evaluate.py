"""`recbench eval`."""

import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from recbench.cli.shared import JsonFlag, PluginsFlag, WorkspaceFlag, console, print_json
from recbench.config import parse_assignments
from recbench.report.terminal import print_pairs, print_summary
from recbench.runs import evaluate


def _flag(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def command(
    model: Annotated[str | None, _flag("NAME", "The recommender. See `recbench list`.")] = None,
    leak: Annotated[str | None, _flag("NAME", "The leak. Without one, only a clean run.")] = None,
    task: Annotated[str | None, _flag("NAME", "What is predicted: like.")] = None,
    split: Annotated[str | None, _flag("NAME", "How rows are split: user-time.")] = None,
    dataset: Annotated[str | None, _flag("NAME", "A data set, which is then used whole.")] = None,
    data: Annotated[Path | None, _flag("PATH", "The data set's folder.")] = None,
    backbone: Annotated[str | None, _flag("ID", "A Hugging Face causal model or folder.")] = None,
    seed: Annotated[int | None, _flag("N", "Decides the leak and training. Default: 0.")] = None,
    preset: Annotated[str | None, _flag("NAME", "Built-in settings. Default: quick.")] = None,
    config: Annotated[Path | None, _flag("FILE", "YAML settings, laid over the preset.")] = None,
    assignments: Annotated[
        list[str] | None, _flag("KEY=VALUE", "Any option of `recbench list`. Repeatable.", "--set")
    ] = None,
    device: Annotated[str | None, _flag("D", "auto (the default), cpu, cuda or cuda:N.")] = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model clean and contaminated, and say how far the leak moved its score."""
    try:
        # Whatever a plugin prints must not end up inside the JSON document.
        with redirect_stdout(sys.stderr):
            evaluation = evaluate(
                model,
                leak,
                task=task,
                split=split,
                dataset=dataset,
                data=data,
                backbone=backbone,
                seed=seed,
                preset=preset,
                config=config,
                options=parse_assignments(assignments or []),
                device=device,
                workspace=workspace,
                plugins=plugins or (),
            )
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from the last checkpoint.", file=sys.stderr)
        raise typer.Exit(130) from None
    if as_json:
        print_json(evaluation.to_dict())
        return
    output = console()
    print_summary(evaluation._summary, output)
    output.print()
    links = {
        "Report": str(evaluation.report),
        "MLflow": evaluation.to_dict()["mlflow_url"],
        "": f"(start it with: {_ui_command(workspace)})",
    }
    print_pairs(links, output)


def _ui_command(workspace: Path | None) -> str:
    program = os.environ.get("RECBENCH_COMMAND", "recbench")
    return shlex.join([program, "ui", *(["--workspace", str(workspace)] if workspace else [])])
