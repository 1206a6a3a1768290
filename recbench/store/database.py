"""An SQLite store as a file: making it, looking into it, and following it when it has moved.

It is read directly, since importing MLflow takes seconds.
"""

import glob
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from recbench.core.errors import InputError
from recbench.store.address import sqlite_uri
from recbench.store.workspace import Workspace

EXPERIMENT = "recbench"
_BUSY_SECONDS = 30
_HAS_RUNS = "SELECT 1 FROM sqlite_master WHERE name = 'runs'"


def exists(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def create(file: Path) -> None:
    """MLflow takes seconds to lay out its tables, and can never open a half-made database."""
    from mlflow import MlflowClient

    with FileLock(file.with_name(f".{file.name}.lock")):
        if exists(file):
            return
        for leftover in file.parent.glob(f".recbench-new-*{glob.escape(file.name)}*"):
            leftover.unlink()
        new = file.with_name(f".recbench-new-{secrets.token_hex(4)}-{file.name}")
        MlflowClient(sqlite_uri(new), sqlite_uri(new)).get_experiment_by_name(EXPERIMENT)
        new.replace(file)


def experiment_id(file: Path) -> str | None:
    return _first(file, "SELECT experiment_id FROM experiments WHERE name = ?", EXPERIMENT)


def has_running_runs(file: Path) -> bool:
    query = """SELECT run_uuid FROM runs JOIN experiments USING (experiment_id)
               WHERE experiments.name = ? AND status = 'RUNNING'"""
    return _first(file, query, EXPERIMENT) is not None


def status_and_arm(file: Path, run_id: str) -> tuple[str | None, str | None]:
    status = _first(file, "SELECT status FROM runs WHERE run_uuid = ?", run_id)
    return status, _first(file, "SELECT value FROM tags WHERE run_uuid = ? AND key = 'arm'", run_id)


def former_place(workspace: Workspace) -> str | None:
    """Where the database takes its artifacts to be, if they have been moved or copied with it."""
    query = "SELECT artifact_location FROM experiments WHERE name = ?"
    stored, here = _first(workspace.database, query, EXPERIMENT), workspace.artifacts.as_uri()
    if stored is None or stored == here or not stored.startswith("file:"):
        return None
    # An experiment that someone else has made keeps its artifacts where they chose.
    ending = 2 if workspace.artifacts.name == "artifacts" else 1
    return stored if stored.split("/")[-ending:] == here.split("/")[-ending:] else None


def follow_move(workspace: Workspace) -> None:
    """MLflow stores absolute paths, and has no call that changes them."""
    if (old := former_place(workspace)) is None:
        return
    values = {"old": old, "new": workspace.artifacts.as_uri(), "name": EXPERIMENT}
    with closing(sqlite3.connect(workspace.database, _BUSY_SECONDS)) as database, database:
        database.execute(
            """UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1)
               WHERE artifact_uri = :old || '/' || run_uuid || '/artifacts'""",
            values,
        )
        database.execute(
            "UPDATE experiments SET artifact_location = :new WHERE name = :name", values
        )


def _first(file: Path, query: str, *values: str) -> str | None:
    if not exists(file):
        return None
    try:
        with closing(sqlite3.connect(file, _BUSY_SECONDS)) as database:
            is_mlflows = database.execute(_HAS_RUNS).fetchone()
            row = is_mlflows and database.execute(query, values).fetchone()
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {file}: {error}. results/ has each run's folder.") from None
    return None if row is None else str(row[0])
