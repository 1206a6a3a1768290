"""`recbench audit`."""

from pathlib import Path
from typing import Annotated

import typer

from recbench.audits.api import audit
from recbench.audits.outcome import Audit
from recbench.cli.shared import command_for, flag, links, show
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.audit.summary import audit_summary


@command_for(
    audit,
    calibrate=Annotated[
        bool, typer.Option("--calibrate", help="Also plant known leaks, to test each method.")
    ],
    seed=Annotated[int | None, flag("N", "Decides the sample. Default: 0.")],
    config=Annotated[str | None, flag("FILE", "YAML settings. See `recbench list audit`.")],
)
def command(outcome: Audit, workspace: Path | None, as_json: bool) -> None:
    """Ask whether a language model has memorized a data set, beside what blind guessing scores."""
    result = outcome._result
    places = links(result.report, result.mlflow_url, workspace)
    show(result, as_json, audit_summary(result), Section("", [KeyValues(places)]))
