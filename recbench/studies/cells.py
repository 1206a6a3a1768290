"""One cell: checking it, whether it is finished, and running it once."""

import json
import os
import socket
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from recbench.core import progress
from recbench.core.digests import digest
from recbench.core.errors import InputError, RecbenchError, RunError
from recbench.core.registry import Registry
from recbench.results.study import NAME_A_SERVER
from recbench.store.connection import connect
from recbench.store.faults import explained
from recbench.store.server import artifacts_of
from recbench.store.workspace import Workspace
from recbench.studies.grid import Cell
from recbench.studies.work import prepare

if TYPE_CHECKING:
    from recbench.experiment.run import Planned

_PASSING = {"error", "time-out"}


@dataclass(frozen=True)
class Checked(Cell):
    """A cell in whose data, leak and backbone no fault of the user's has been found."""

    key: str
    """Stands for all that shapes the cell's results. It names their folder and MLflow pair."""
    stages: "Sequence[Planned]" = ()
    notes: Sequence[str] = ()
    """What a person should hear before any training."""
    error: str | None = None
    """Why it has failed already, such as by a crash of its leak's plugin."""


def check(cell: Cell, workspace: Workspace, registry: Registry) -> Checked:
    if cell.settings.endpoint.model and not cell.settings.endpoint.url:
        fault = f"{cell.settings.endpoint.model} needs a server. {NAME_A_SERVER}"
        return Checked(cell.label, cell.settings, digest(cell.settings), (), [fault], fault)
    try:
        work = prepare(cell.settings, workspace, registry)
        with progress.showing(False):
            stages = work.stages()
    except InputError as error:
        raise InputError(f"In the cell {cell.label}: {error}") from None
    except (Exception, SystemExit) as error:
        return Checked(cell.label, cell.settings, digest(cell.settings), error=_explain(error))
    return Checked(cell.label, cell.settings, work.key, stages, work.notes)


def run(cell: Checked, workspace: Workspace, registry: Registry) -> Path | str:
    """The folder of the cell's results, or what went wrong."""
    try:
        with progress.about(cell.label), explained(workspace):
            progress.say(f"started on {socket.gethostname()}, process {os.getpid()}")
            work = prepare(cell.settings, workspace, registry)
            if work.key != cell.key:
                raise RunError(
                    "Its code, data or device is not what it was when the sweep began. Run the "
                    "sweep again, on workers that are alike."
                )
            # Another study may hold this cell too, and a lost worker may have finished it.
            with _lock(cell, workspace):
                return finished(cell, workspace) or work.run()
    except (Exception, SystemExit) as error:
        return _explain(error)


def finished(cell: Checked, workspace: Workspace) -> Path | None:
    """The cell's folder, if its files and MLflow runs are all there. This logs nothing."""
    document = next(workspace.results.glob(f"{cell.key}-*/{cell.document}"), None)
    if document is None or (workspace.uses_sqlite and not workspace.database.is_file()):
        return None
    from mlflow.exceptions import MlflowException

    client, _ = connect(workspace)
    try:
        stored = json.loads(document.read_bytes())
        run_ids = mlflow_runs(stored)
        runs = [client.get_run(run_id).info for run_id in run_ids]
        files = {artifact.path for artifact in artifacts_of(client, run_ids[0]).list_artifacts()}
    except (ValueError, LookupError):
        return None
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise
    is_logged = all((run.status, run.lifecycle_stage) == ("FINISHED", "active") for run in runs)
    is_whole = document.name in files and all((document.parent / file).exists() for file in files)
    return document.parent if is_logged and is_whole and not _may_ask_again(stored) else None


def mlflow_runs(document: dict[str, Any]) -> list[str]:
    """Of an evaluation or an audit."""
    runs = document["mlflow"].values() if "mlflow" in document else [document["mlflow_run"]]
    return list(filter(None, runs))


def _may_ask_again(document: dict[str, Any]) -> bool:
    """An audit goes on without the replies that a server failed to give."""
    return any(_PASSING & result.get("failures", {}).keys() for result in document["results"])


def _lock(cell: Checked, workspace: Workspace) -> FileLock:
    folder = workspace.stages.with_name("cells")
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f"{cell.key}.lock")


def _explain(error: BaseException) -> str:
    if isinstance(error, RecbenchError):
        return str(error)
    progress.say("".join(traceback.format_exception(error)))
    return f"{type(error).__name__}: {error}"
