"""`recbench doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from recbench.cli.flags import command_for
from recbench.cli.output import show
from recbench.diagnosis.api import diagnose
from recbench.reporting.views.diagnosis import diagnosis_view
from recbench.results.diagnosis import Diagnosis

_RANDOM = "Take the steps from the backbone's shape alone, with no download."


@command_for(
    diagnose, random_weights=Annotated[bool, typer.Option("--random-weights", help=_RANDOM)]
)
def doctor_command(diagnosis: Diagnosis, workspace: Path | None, as_json: bool) -> None:
    show(diagnosis, as_json, diagnosis_view(diagnosis))
    if not diagnosis.ok:
        raise typer.Exit(1)
