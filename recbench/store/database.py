"""An SQLite store as a file: making it, looking into it, and following it when it has moved.

It is read directly, since importing MLflow takes seconds.
"""

import glob
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from recbench.core.errors import InputError
from recbench.store.address import sqlite_uri
from recbench.store.workspace import EXPERIMENT, Workspace

OWNER = "recbench.workspace"
"""A tag that all of recbench's runs have."""
_BUSY_SECONDS = 30
_HAS_RUNS = "SELECT 1 FROM sqlite_master WHERE name = 'runs'"
_OWN_RUNS = f"(SELECT runs.* FROM runs JOIN tags USING (run_uuid) WHERE key = '{OWNER}')"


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


def experiments(file: Path) -> dict[str, str]:
    """The ids of those in which recbench has logged, by name. The latest run's comes first."""
    query = f"""SELECT experiments.name, experiment_id FROM experiments JOIN {_OWN_RUNS}
                USING (experiment_id) WHERE experiments.lifecycle_stage = 'active'
                GROUP BY experiment_id ORDER BY max(start_time) DESC"""
    return {name: str(number) for name, number in _rows(file, query)}


def has_tag(file: Path, experiment_id: str, key: str) -> bool:
    query = "SELECT 1 FROM experiment_tags WHERE experiment_id = ? AND key = ?"
    return bool(_rows(file, query, experiment_id, key))


def has_running_runs(file: Path) -> bool:
    query = f"""SELECT 1 FROM {_OWN_RUNS} WHERE status = 'RUNNING' AND lifecycle_stage = 'active'"""
    return bool(_rows(file, query))


def arms_without(file: Path, key: str) -> dict[str, str]:
    """The arm of each finished run that lacks the tag, by its id."""
    query = f"""SELECT run_uuid, value FROM {_OWN_RUNS} JOIN tags USING (run_uuid)
                WHERE key = 'arm' AND status = 'FINISHED' AND lifecycle_stage = 'active'
                AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = ?)"""
    return dict(_rows(file, query, key))


def status_and_arm(file: Path, run_id: str) -> tuple[str | None, str | None]:
    status = _first(file, "SELECT status FROM runs WHERE run_uuid = ?", run_id)
    return status, _first(file, "SELECT value FROM tags WHERE run_uuid = ? AND key = 'arm'", run_id)


def former_places(workspace: Workspace) -> list[str]:
    """Where the database takes its artifacts to be, if they have been moved or copied with it."""
    query = f"""SELECT DISTINCT artifact_location FROM experiments
                WHERE name IN (?, ?)
                OR experiment_id IN (SELECT experiment_id FROM {_OWN_RUNS})"""
    stored = _rows(workspace.database, query, EXPERIMENT, workspace.experiment)
    here = workspace.artifacts.as_uri()
    # An experiment that someone else has made keeps its artifacts where they chose.
    parts = 2 if workspace.artifacts.name == "artifacts" else 1
    ending = "/" + "/".join(here.split("/")[-parts:])
    others = (place for [place] in stored if place and place != here)
    return [place for place in others if place.startswith("file:") and place.endswith(ending)]


def follow_move(workspace: Workspace) -> None:
    """MLflow stores absolute paths, and has no call that changes them."""
    for old in former_places(workspace):
        values = {"old": old, "new": workspace.artifacts.as_uri()}
        with closing(sqlite3.connect(workspace.database, _BUSY_SECONDS)) as database, database:
            database.execute(
                """UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1)
                   WHERE artifact_uri = :old || '/' || run_uuid || '/artifacts'""",
                values,
            )
            database.execute(
                "UPDATE experiments SET artifact_location = :new WHERE artifact_location = :old",
                values,
            )


def _first(file: Path, query: str, *values: str) -> str | None:
    return next((str(row[0]) for row in _rows(file, query, *values)), None)


def _rows(file: Path, query: str, *values: str) -> list[Any]:
    if not exists(file):
        return []
    try:
        with closing(sqlite3.connect(file, _BUSY_SECONDS)) as database:
            is_mlflows = database.execute(_HAS_RUNS).fetchone()
            return database.execute(query, values).fetchall() if is_mlflows else []
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {file}: {error}. results/ has each run's folder.") from None
