"""`recbench screen`."""

from pathlib import Path
from typing import Annotated

from recbench.cli.shared import (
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
    WorkspaceFlag,
    console,
    flag,
    print_json,
    print_links,
    resumable,
)
from recbench.reporting.views.screen import print_finding
from recbench.screening.api import screen
from recbench.screening.outcome import DOCUMENT
from recbench.settings import parse_assignments


def command(
    model: Annotated[str | None, flag("NAME", "An LLM recommender. See `recbench list`.")] = None,
    backbone: Annotated[str | None, flag("ID", "The suspect: a causal model or folder.")] = None,
    after: Annotated[str | None, flag("DATE", "The last day of the backbone's data.")] = None,
    non_members: Annotated[
        Path | None, flag("FILE", "user_id,item_id of test rows that it cannot have met.")
    ] = None,
    template: Annotated[
        str | None, flag("NAME", "The wording: labelled (the default), next-item or raw.")
    ] = None,
    detector: Annotated[str | None, flag("NAME", "min-k (the default), loss or min-k++.")] = None,
    false_positives: Annotated[
        float | None, flag("SHARE", "Of unexposed rows, flag at most this. Default: 0.05.")
    ] = None,
    split: SplitFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    seed: Annotated[int | None, flag("N", "Decides training. Default: 0.")] = None,
    preset: PresetFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    device: DeviceFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """With no clean counterpart: flag the test rows a backbone may have met, and score the rest."""
    with resumable():
        screening = screen(
            model,
            backbone,
            after=after,
            non_members=non_members,
            template=template,
            detector=detector,
            false_positives=false_positives,
            split=split,
            dataset=dataset,
            data=data,
            items=items,
            seed=seed,
            preset=preset,
            config=config,
            options=parse_assignments(assignments or []),
            device=device,
            workspace=workspace,
            plugins=plugins or (),
        )
    document = screening.to_dict()
    if as_json:
        print_json(document)
        return
    output = console()
    print_finding(screening._finding, output)
    print_links(screening.folder / DOCUMENT, document["mlflow_url"], workspace, output)
