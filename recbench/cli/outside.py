"""`recbench export` and `recbench score`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from recbench.cli.evaluate import print_evaluation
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
    argument,
    command_line,
    flag,
    show,
)
from recbench.interop.exporting import export
from recbench.interop.scoring import score
from recbench.reporting.blocks import KeyValues, asides
from recbench.reporting.views.evaluation import by_part
from recbench.results.interop import ExportResult
from recbench.settings import parse_assignments


def export_command(
    folder: Annotated[Path, argument("FOLDER", "A new or empty folder.")],
    leak: Annotated[str | None, flag("NAME", "Also write this leak's rows and text.")] = None,
    task: TaskFlag = None,
    split: SplitFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    seed: Annotated[int | None, flag("N", "Decides the leak. Default: 0.")] = None,
    preset: PresetFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write the split to files, for a model that lives elsewhere."""
    with redirect_stdout(sys.stderr):
        document = export(
            folder,
            leak,
            task=task,
            split=split,
            dataset=dataset,
            data=data,
            items=items,
            seed=seed,
            preset=preset,
            config=config,
            options=parse_assignments(assignments or []),
            plugins=plugins or (),
        )
    result = ExportResult.model_validate(document)
    names = (file.relative_to(result.folder).as_posix() for file in result.files)
    dirty = ["dirty.csv", "--channel", "CHANNEL"] if result.leak else []
    lines = {
        "Folder": result.folder,
        "Rows": by_part(result.rows),
        "Files": ", ".join(name for name in names if not name.endswith(".parquet")),
        "": "(each CSV also as Parquet, with histories)",
        "Predict": "user_id,item_id,score for each row of to-score.csv"
        if result.task == "like"
        else "user_id,item_id,score (or rank) for the best items of each user in users.csv",
        "Then": command_line("score", str(folder), "clean.csv", *dirty, workspace=workspace),
    }
    show(result, as_json, KeyValues(lines), *asides(result.notes))


def score_command(
    folder: Annotated[Path, argument("FOLDER", "What `recbench export` wrote.")],
    clean: Annotated[Path, argument("CLEAN", "The model's predictions: user_id,item_id,score.")],
    dirty: Annotated[Path | None, argument("DIRTY", "Those after it learned the leak.")] = None,
    channel: Annotated[str | None, flag("NAME", "How it did: backbone or training-data.")] = None,
    name: Annotated[str | None, flag("NAME", "Call the model outside-NAME.", "--name")] = None,
    data: Annotated[Path | None, flag("PATH", "The exported data, if it has moved.")] = None,
    items: ItemsFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure an outside model's predictions for an export, as eval would."""
    with redirect_stdout(sys.stderr):
        evaluation = score(
            folder,
            clean,
            dirty,
            channel=channel,
            name=name,
            data=data,
            items=items,
            workspace=workspace,
            plugins=plugins or (),
        )
    print_evaluation(evaluation, workspace, as_json)
