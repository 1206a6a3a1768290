"""`recbench report`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from recbench.cli.flags import JsonFlag, PluginsFlag, WorkspaceFlag, argument, flag
from recbench.cli.output import show
from recbench.reporting.api import build_report
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.study.sections import report_summary

_SOURCES = "Studies by name; runs or audits by folder or MLflow run id. Default: all."
_METRIC = "A further metric, such as brier, coverage@20 or your own. Repeatable."


def command(
    sources: Annotated[list[str] | None, argument("[RUN or STUDY]...", _SOURCES)] = None,
    metrics: Annotated[list[str] | None, flag("NAME", _METRIC, "--metric")] = None,
    output: Annotated[Path | None, flag("FOLDER", "A new or empty folder for the report.")] = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write one page, with tables and figures for a paper, from stored runs. Nothing is trained."""
    # Whatever a plugin prints must not end up inside a JSON document.
    with redirect_stdout(sys.stderr):
        report = build_report(
            *sources or (),
            metrics=metrics or (),
            output=output,
            workspace=workspace,
            plugins=plugins or (),
        )
    link = Section("", [KeyValues({"Report": report.page})])
    show(report._result, as_json, report_summary(report._analysis, report._result), link)
