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
    console,
    flag,
    print_json,
)
from recbench.interop.exporting import export
from recbench.interop.scoring import score
from recbench.reporting.terminal import print_pairs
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
    if as_json:
        print_json(document)
        return
    output = console()
    tables = {Path(file).relative_to(document["folder"]).as_posix() for file in document["files"]}
    dirty = ["dirty.csv", "--channel", "CHANNEL"] if document["leak"] else []
    lines = {
        "Folder": document["folder"],
        "Rows": " / ".join(f"{count:,} {part}" for part, count in document["rows"].items()),
        "Files": ", ".join(sorted(name for name in tables if not name.endswith(".parquet"))),
        "": "(each CSV also as Parquet, with histories)",
        "Predict": "user_id,item_id,score for each row of to-score.csv"
        if document["task"] == "like"
        else "user_id,item_id,score (or rank) for the best items of each user in users.csv",
        "Then": command_line("score", str(folder), "clean.csv", *dirty, workspace=workspace),
    }
    print_pairs(lines, output)
    for note in document["notes"]:
        output.print(note, style="dim")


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
