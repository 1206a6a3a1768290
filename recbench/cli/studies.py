"""`recbench sweep` and `recbench report`: the commands that end in a report."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from recbench.cli.flags import argument, command_for, optional
from recbench.cli.output import links, print_json, show
from recbench.outcomes.sweep import Sweep
from recbench.reporting.api import build_report
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.report import Report
from recbench.reporting.views.cluster import fetched_view, shard_view
from recbench.reporting.views.plan import plan_view
from recbench.reporting.views.study.main_table import MAIN_TABLE
from recbench.reporting.views.study.sections import report_summary
from recbench.results.cluster import Fetched, ShardResult
from recbench.results.study import Failure, Plan
from recbench.studies.api import sweep

_SOURCES = "Studies by name; runs or audits by id, name or folder. Default: all."
_METRIC = "A further metric, such as brier, coverage@20 or your own. Repeatable."
_COLUMNS = "The main table's metrics, in order, such as HR@10,nDCG@10. Repeatable."


@command_for(
    build_report,
    sources=Annotated[list[str] | None, argument("[RUN or STUDY]...", _SOURCES)],
    metrics=optional(list[str], "NAME", _METRIC, "--metric"),
    columns=optional(list[str], "NAMES", _COLUMNS),
    output=optional(Path, "FOLDER", "A new or empty folder for the report."),
)
def report_command(report: Report, workspace: Path | None, as_json: bool) -> None:
    table = report.folder / "tables" / f"{MAIN_TABLE}.tex"
    paths = {"Report": report.page, "Main table": table if table.is_file() else None}
    link = Section("", [KeyValues(paths)])
    show(report._result, as_json, report_summary(report._analysis, report._result), link)


_WORKERS = "Local processes; 0 uses this one. Default: by GPUs or cores."
_FETCH = "Download the backbones and data, list what is missing, and run nothing."
_SHARD = "Run part I of N, counted from 1. The same command without it gathers the parts."
_ONLY = "Keep only the study's cells with this {}. Repeatable."


@command_for(
    sweep,
    study=Annotated[str, argument("STUDY", "A built-in study, such as leakage, or a YAML file.")],
    fetch=Annotated[bool, typer.Option("--fetch", help=_FETCH)],
    shard=optional(str, "I/N", _SHARD),
    models=optional(list[str], "NAME", _ONLY.format("model, or `audit`"), "--model"),
    datasets=optional(list[str], "NAME", _ONLY.format("data set"), "--dataset"),
    backbones=optional(list[str], "ID", _ONLY.format("backbone, or with none"), "--backbone"),
    workers=optional(int, "N", _WORKERS),
    scheduler=optional(str, "ADDRESS", "Run on this Dask cluster."),
    seeds=optional(int, "N", "Use this many seeds, counted from 0."),
)
def sweep_command(
    outcome: Sweep | Plan | Fetched | ShardResult, workspace: Path | None, as_json: bool
) -> None:
    if isinstance(outcome, Plan):
        show(outcome, as_json, plan_view(outcome))
        return
    if isinstance(outcome, Fetched):
        show(outcome, as_json, fetched_view(outcome))
        raise typer.Exit(1 if outcome.missing else 0)
    if isinstance(outcome, ShardResult):
        show(outcome, as_json, shard_view(outcome))
        _exit_if_any(outcome.failed)
        return
    if as_json:
        print_json(outcome.to_dict())
    elif report := outcome._report:
        own = links(report.page, outcome._result.mlflow_url or "", workspace)
        show(report._result, False, report_summary(report._analysis, report._result), own)
    _exit_if_any(outcome._result.failed)


def _exit_if_any(failed: list[Failure]) -> None:
    if failed:
        for failure in failed:
            print(f"Failed: {failure.label}: {failure.error}", file=sys.stderr)
        print("The same command runs only the cells that failed.", file=sys.stderr)
        raise typer.Exit(1)
