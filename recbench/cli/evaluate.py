"""`recbench eval`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from recbench.cli.shared import (
    ConfigFlag,
    DataFlag,
    DatasetFlag,
    ItemsFlag,
    JsonFlag,
    PluginsFlag,
    PresetFlag,
    SetFlag,
    SplitFlag,
    TaskFlag,
    WorkspaceFlag,
    command_line,
    console,
    flag,
    print_json,
)
from recbench.config import parse_assignments
from recbench.report.terminal import print_pairs, print_summary
from recbench.runs import Evaluation, evaluate


def command(
    model: Annotated[str | None, flag("NAME", "The recommender. See `recbench list`.")] = None,
    leak: Annotated[str | None, flag("NAME", "The leak. Without one, only a clean run.")] = None,
    task: TaskFlag = None,
    split: SplitFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    backbone: Annotated[str | None, flag("ID", "A Hugging Face causal model or folder.")] = None,
    seed: Annotated[int | None, flag("N", "Decides the leak and training. Default: 0.")] = None,
    trials: Annotated[int | None, flag("N", "First search the model's settings.")] = None,
    preset: PresetFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    device: Annotated[str | None, flag("D", "auto (the default), cpu, cuda or cuda:N.")] = None,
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
                items=items,
                backbone=backbone,
                seed=seed,
                trials=trials,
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
    print_evaluation(evaluation, workspace, as_json)


def print_evaluation(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    if as_json:
        print_json(evaluation.to_dict())
        return
    output = console()
    print_summary(evaluation._summary, output)
    output.print()
    links = {
        "Report": str(evaluation.report),
        "MLflow": evaluation.to_dict()["mlflow_url"],
        "": f"(start it with: {command_line('ui', workspace=workspace)})",
    }
    print_pairs(links, output)
