"""`recbench sweep`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from recbench.cli.shared import (
    DataFlag,
    DeviceFlag,
    JsonFlag,
    PluginsFlag,
    PresetFlag,
    SetFlag,
    WorkspaceFlag,
    argument,
    console,
    flag,
    print_json,
    print_links,
    resumable,
)
from recbench.reporting.console import to_terminal
from recbench.reporting.views.plan import plan_view
from recbench.settings import parse_assignments
from recbench.studies.api import sweep
from recbench.studies.outcome import Sweep


def command(
    study: Annotated[str, argument("STUDY", "A built-in study, such as leakage, or a YAML file.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what is cached, what is left and what it needs.")
    ] = False,
    workers: Annotated[
        int | None, flag("N", "Local processes; 0 uses this one. Default: by GPUs or cores.")
    ] = None,
    scheduler: Annotated[str | None, flag("ADDRESS", "Run on this Dask cluster.")] = None,
    preset: PresetFlag = None,
    seeds: Annotated[int | None, flag("N", "Use this many seeds, counted from 0.")] = None,
    data: DataFlag = None,
    assignments: SetFlag = None,
    device: DeviceFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a grid of models, leaks, audits, data, backbones and seeds, and write one report."""
    with resumable():
        outcome = sweep(
            study,
            dry_run=dry_run,
            workers=workers,
            scheduler=scheduler,
            preset=preset,
            seeds=seeds,
            data=data,
            options=parse_assignments(assignments or []),
            device=device,
            workspace=workspace,
            plugins=plugins or (),
        )

    if as_json:
        print_json(outcome.to_dict())
    elif isinstance(outcome, Sweep):
        _print_sweep(outcome, workspace)
    else:
        to_terminal(plan_view(outcome), console())
    if isinstance(outcome, Sweep) and outcome.failed:
        for failure in outcome.failed:
            print(f"Failed: {failure['label']}: {failure['error']}", file=sys.stderr)
        print("The same command runs only the cells that failed.", file=sys.stderr)
        raise typer.Exit(1)


def _print_sweep(outcome: Sweep, workspace: Path | None) -> None:
    if outcome._report is None:
        return
    from recbench.reporting.views.study.terminal import print_report

    output = console()
    print_report(outcome._report, output)
    print_links(outcome._report.page, outcome.to_dict()["mlflow_url"], workspace, output)
