"""From an MLflow run's id to its files. Read directly, since importing MLflow takes seconds."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from recbench.core.errors import InputError
from recbench.results.evaluation import EvalResult
from recbench.results.files import RESULT
from recbench.store.workspace import Workspace

RUN_ID = re.compile(r"[0-9a-f]{32}")


def find_mlflow_run(run_id: str, workspace: Workspace) -> tuple[Path, str]:
    """The folder of an evaluation's run, and its arm."""
    # A server's runs are in no database here, but their results are.
    for file in workspace.results.glob(f"*/{RESULT}") if workspace.server else ():
        with suppress(InputError):
            for arm, own in EvalResult.read(file).mlflow.items():
                if own == run_id:
                    return file.parent, arm
    query = """SELECT status, (SELECT value FROM tags WHERE run_uuid = :id AND key = 'arm')
               FROM runs WHERE run_uuid = :id"""
    found = None
    if workspace.database.is_file():
        try:
            with closing(sqlite3.connect(workspace.database, timeout=30)) as database:
                found = database.execute(query, {"id": run_id}).fetchone()
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot read {workspace.database}: {error}. Name the run's folder under results/."
            ) from None
    if found is None:
        raise InputError(
            f"{workspace.root} has no MLflow run {run_id}. Name the --workspace that holds it."
        )
    status, arm = found
    folder = workspace.artifacts / run_id / "artifacts"
    if status != "FINISHED" or arm not in ("clean", "dirty") or not folder.is_dir():
        raise InputError(
            f"The MLflow run {run_id} ({status.lower()}) has no predictions. Name a finished "
            "clean or dirty run."
        )
    return folder, arm
