"""`recbench contaminate` and `recbench dedup`: a benchmark into training, and out of it."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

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
    flag,
    resumable,
    show,
)
from recbench.interop.contaminating import contaminate
from recbench.interop.deduplicating import deduplicate
from recbench.reporting.blocks import Text
from recbench.results.interop import ContaminateResult, DedupResult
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
    result = ContaminateResult.model_validate(document)
    records = sum(result.leak_records.values())
    outcome = f"Wrote {result.folder}: {result.base} after {records:,} records."
    show(result, as_json, Text("\n".join([outcome, *result.notes]), "code"))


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
    result = DedupResult.model_validate(document)
    outcome = (
        f"Wrote {result.output}, without {result.dropped:,} of {result.documents:,} documents."
    )
    show(result, as_json, Text("\n".join([outcome, *result.notes]), "code"))
