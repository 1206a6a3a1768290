"""The first contact with the store, which finds out at once whether it can take runs."""

import os
from typing import Any

from recbench.core.errors import InputError, RecbenchError, RunError
from recbench.store import database
from recbench.store.address import Server
from recbench.store.faults import StoreFault, cause_of, want_of_space
from recbench.store.outages import Client, ask
from recbench.store.workspace import Workspace

_OR_UNSET = "or unset it to keep the runs in the workspace."
_LOGIN = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")

_displaced: dict[str, tuple[str, str]] = {}


def connect(workspace: Workspace) -> tuple[Client, Any]:
    """A client, and the command's experiment if there is one."""
    server, name = workspace.server, workspace.store_name
    if server and server.refusal:
        raise InputError(server.refusal)
    try:
        client = Client(name, ask(name, _open, workspace))
        return client, client.get_experiment_by_name(workspace.experiment)
    except StoreFault as fault:
        raise _explained(fault.__cause__ or fault, workspace) from None


def require_active(experiment: Any, workspace: Workspace) -> None:
    if experiment and experiment.lifecycle_stage != "active":
        name = workspace.store_name
        raise InputError(
            f"The MLflow experiment '{experiment.name}' in {name} was deleted. Name another "
            f"--experiment, or restore it: MLFLOW_TRACKING_URI={name} mlflow experiments restore "
            f"-x {experiment.experiment_id}"
        )


def _open(workspace: Workspace) -> Any:
    from mlflow import MlflowClient

    if workspace.uses_sqlite and not database.exists(workspace.database):
        database.create(workspace.database)
    elif workspace.uses_sqlite:
        database.follow_move(workspace)
    if server := workspace.server:
        _prepare(server)
    uri = (server and server.whole) or workspace.store_name
    return MlflowClient(uri, uri)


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


def _explained(error: BaseException, workspace: Workspace) -> RecbenchError:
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
