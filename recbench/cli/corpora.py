"""`recbench contaminate` and `recbench dedup`: a benchmark into training, and out of it."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from recbench.cli.shared import (
    BackboneFlag,
    ConfigFlag,
    DataFlag,
    DatasetFlag,
    DeviceFlag,
    ItemsFlag,
    JsonFlag,
    PluginsFlag,
    PresetFlag,
    SetFlag,
    SplitFlag,
    TaskFlag,
    WorkspaceFlag,
    argument,
    console,
    flag,
    print_json,
    resumable,
)
from recbench.interop.contaminating import contaminate
from recbench.interop.deduplicating import deduplicate
from recbench.settings import parse_assignments


def contaminate_command(
    folder: Annotated[Path, argument("FOLDER", "A new or empty folder.")],
    leak: Annotated[str | None, flag("NAME", "What the backbone learns.")] = None,
    task: TaskFlag = None,
    split: SplitFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    backbone: BackboneFlag = None,
    seed: Annotated[int | None, flag("N", "Decides the leak and training. Default: 0.")] = None,
    preset: PresetFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    device: DeviceFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Save a dirty backbone as a Hugging Face folder."""
    with resumable():
        document = contaminate(
            folder,
            leak,
            task=task,
            split=split,
            dataset=dataset,
            data=data,
            items=items,
            backbone=backbone,
            seed=seed,
            preset=preset,
            config=config,
            options=parse_assignments(assignments or []),
            device=device,
            workspace=workspace,
            plugins=plugins or (),
        )
    records = sum(document["leak_records"].values())
    _print(
        document,
        f"Wrote {document['folder']}: {document['base']} after {records:,} records.",
        as_json,
    )


def dedup_command(
    corpus: Annotated[Path, argument("CORPUS", "Text or JSON lines: a document on each line.")],
    output: Annotated[Path, argument("OUTPUT", "A new file, for the documents that stay.")],
    task: TaskFlag = None,
    split: SplitFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    preset: PresetFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy a training corpus without the documents that hold a row of a benchmark."""
    with redirect_stdout(sys.stderr):
        document = deduplicate(
            corpus,
            output,
            task=task,
            split=split,
            dataset=dataset,
            data=data,
            items=items,
            preset=preset,
            config=config,
            options=parse_assignments(assignments or []),
            plugins=plugins or (),
        )
    counts = f"{document['dropped']:,} of {document['documents']:,} documents"
    _print(document, f"Wrote {document['output']}, without {counts}.", as_json)


def _print(document: dict[str, Any], outcome: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        console().print("\n".join([outcome, *document["notes"]]), soft_wrap=True)
