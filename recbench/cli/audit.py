"""`recbench audit`."""

from typing import Annotated

import typer

from recbench.audits.api import audit
from recbench.cli.shared import (
    BackboneFlag,
    DataFlag,
    DatasetFlag,
    DeviceFlag,
    EndpointFlag,
    ItemsFlag,
    JsonFlag,
    PluginsFlag,
    SetFlag,
    WorkspaceFlag,
    console,
    flag,
    print_json,
    print_links,
    resumable,
)
from recbench.reporting.views.audit.terminal import print_audit
from recbench.settings import parse_assignments


def command(
    backbone: BackboneFlag = None,
    endpoint: EndpointFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Also plant known leaks, to test each method.")
    ] = False,
    seed: Annotated[int | None, flag("N", "Decides the sample. Default: 0.")] = None,
    config: Annotated[str | None, flag("FILE", "YAML settings. See `recbench list audit`.")] = None,
    assignments: SetFlag = None,
    device: DeviceFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Ask whether a language model has memorized a data set, beside what blind guessing scores."""
    with resumable():
        outcome = audit(
            backbone,
            endpoint=endpoint,
            dataset=dataset,
            data=data,
            items=items,
            calibrate=calibrate,
            seed=seed,
            config=config,
            options=parse_assignments(assignments or []),
            device=device,
            workspace=workspace,
            plugins=plugins or (),
        )
    document = outcome.to_dict()
    if as_json:
        print_json(document)
        return
    output = console()
    print_audit(document, output)
    print_links(outcome.report, document["mlflow_url"], workspace, output)
