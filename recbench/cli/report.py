"""`recbench report`."""

from pathlib import Path
from typing import Annotated

from recbench.cli.shared import JsonFlag, WorkspaceFlag, argument, console, flag, print_json
from recbench.reporting.api import build_report
from recbench.reporting.terminal import print_pairs
from recbench.reporting.views.study.terminal import print_report

_SOURCES = "Studies by name; runs or audits by folder or MLflow run id. Default: all."


def command(
    sources: Annotated[list[str] | None, argument("[RUN or STUDY]...", _SOURCES)] = None,
    metrics: Annotated[
        list[str] | None, flag("NAME", "Also brier, logloss or any ndcg@K. Repeatable.", "--metric")
    ] = None,
    output: Annotated[Path | None, flag("FOLDER", "A new or empty folder for the report.")] = None,
    workspace: WorkspaceFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write one page, with tables and figures for a paper, from stored runs. Nothing is trained."""
    report = build_report(*sources or (), metrics=metrics or (), output=output, workspace=workspace)
    if as_json:
        print_json(report.to_dict())
        return
    terminal = console()
    print_report(report, terminal)
    terminal.print()
    print_pairs({"Report": str(report.page)}, terminal)
