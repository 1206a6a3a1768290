"""The first contact with the store, which finds out at once whether it can take runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recbench.core.errors import InputError, RecbenchError, RunError
from recbench.store import database
from recbench.store.address import Server
from recbench.store.database import EXPERIMENT
from recbench.store.faults import cause_of, want_of_space
from recbench.store.workspace import Workspace

_OR_UNSET = "or unset it to keep the runs in the workspace."
_LOGIN = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")

_displaced: dict[str, tuple[str, str]] = {}


def connect(workspace: Workspace) -> tuple[Any, str | None]:
    """A client, and the id of recbench's experiment if there is one."""
    server, name = workspace.server, workspace.store_name
    if server and server.refusal:
        raise InputError(server.refusal)

    from mlflow import MlflowClient

    uri = (server and server.whole) or name
    try:
        if workspace.uses_sqlite and not database.exists(workspace.database):
            database.create(workspace.database)
        elif workspace.uses_sqlite:
            database.follow_move(workspace)
        if server:
            _prepare(server)
        with impatient():
            client = MlflowClient(uri, uri)
            found = client.get_experiment_by_name(EXPERIMENT)
    except Exception as error:
        raise _explained(error, workspace) from None
    if found and found.lifecycle_stage != "active":
        cure = "Restore it" if server else "Name another --workspace, or restore it"
        raise InputError(
            f"The MLflow experiment '{EXPERIMENT}' in {name} was deleted. {cure}: "
            f"MLFLOW_TRACKING_URI={name} mlflow experiments restore -x {found.experiment_id}"
        )
    return client, str(found.experiment_id) if found else None


@contextmanager
def impatient(retries: int = 1, seconds: int = 15) -> Iterator[None]:
    """MLflow would retry for minutes, without a word. What the user has set stays."""
    limits = {"MAX_RETRIES": retries, "TIMEOUT": seconds}
    named = {f"MLFLOW_HTTP_REQUEST_{name}": str(value) for name, value in limits.items()}
    added = {name: value for name, value in named.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _prepare(server: Server) -> None:
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    _log_in(server.login)
    if server.whole:
        from sqlalchemy import NullPool, create_engine

        # No setting shortens MLflow's own attempts to reach a database.
        create_engine(server.whole, poolclass=NullPool).connect().close()


def _log_in(login: tuple[str, str] | None) -> None:
    """MLflow reads a login from the environment, where it must not stay for the next server."""
    while _displaced:
        name, (ours, before) = _displaced.popitem()
        if os.environ.get(name) == ours:
            os.environ[name] = before
    for name, value in zip(_LOGIN, login or (), strict=False):
        _displaced[name] = value, os.environ.get(name, "")
        os.environ[name] = value


def _explained(error: Exception, workspace: Workspace) -> RecbenchError:
    name = workspace.store_name
    if workspace.web_server:
        status = getattr(error, "get_http_status_code", int)()
        fault, cure = "gives no answer", "Start it"
        if status in (401, 403):
            fault, cure = "denies access", "Check the login and the server's --allowed-hosts"
        return InputError(
            f"The MLflow server {name} {fault} ({cause_of(error)}). {cure}, correct "
            f"MLFLOW_TRACKING_URI, {_OR_UNSET}"
        )
    fault = f"Cannot open the MLflow database {name}: {cause_of(error)}."
    if want_of_space(error):
        return RunError(fault)
    if isinstance(error, ImportError):
        return InputError(f"{fault} Install that driver, correct MLFLOW_TRACKING_URI, {_OR_UNSET}")
    if workspace.server:
        return InputError(f"{fault} Correct MLFLOW_TRACKING_URI, {_OR_UNSET}")
    return RunError(f"{fault} If it is damaged, move it away; results/ holds every result.")
