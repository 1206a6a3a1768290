"""Reaching a workspace's MLflow runs: by a client, by a link, or in a browser on loopback."""

import os
import secrets
import socket
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NoReturn
from urllib.parse import quote

from filelock import FileLock

from recbench.errors import InputError
from recbench.runs.quiet import PRIVATE_ENVIRONMENT
from recbench.runs.workspace import Workspace

EXPERIMENT = "recbench"
HOST, PORT = "127.0.0.1", 5000
LONGEST_TEXT = 4000

_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}
_VIEWER_ONLY = {
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PYTHONWARNINGS": "ignore",
    # If MLflow finds `docker` on the path, it calls the Docker daemon at start-up.
    "PATH": "",
}


def fresh_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


class Store:
    """The experiment that holds a workspace's runs, made if there is none."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # Processes that create MLflow's database at the same moment crash.
        with FileLock(workspace.mlruns / ".lock"):
            self.client, found = connect(workspace)
            self.experiment_id = found or self._create_experiment()
            # Workspaces that share a server may lie at the same path on different machines.
            mark = workspace.mlruns / ".id"
            if not (mark.is_file() and mark.stat().st_size):
                mark.write_text(secrets.token_hex(8), encoding="utf-8")
            self._owner = mark.read_text(encoding="utf-8")

    def create_run(self, name: str, tags: dict[str, str]) -> str:
        tags = tags | {"recbench.workspace": self._owner}
        return str(self.client.create_run(self.experiment_id, None, tags, name).info.run_id)

    def runs(self, tag: str, value: str) -> list[Any]:
        """This workspace's runs that have the tag, and are not deleted."""
        only = f"tags.`{tag}` = '{value}' and tags.`recbench.workspace` = '{self._owner}'"
        return list(self.client.search_runs([self.experiment_id], only, max_results=50_000))

    def close(self, run_id: str, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            self.client.set_tag(run_id, "error", str(error)[:LONGEST_TEXT])
        failure = "FAILED" if isinstance(error, Exception) else "KILLED"
        self.client.set_terminated(run_id, "FINISHED" if error is None else failure)

    def close_abandoned(self, cell: str) -> list[str]:
        """A process that is killed cannot close its own runs. Returns all of the cell's."""
        runs = self.runs("trial_of", cell) + self.runs("pair", cell)
        for run in runs:
            if run.info.status == "RUNNING":
                self.client.set_terminated(run.info.run_id, "KILLED")
        return [run.info.run_id for run in runs]

    def forget(self, cell: str) -> None:
        for run_id in self.close_abandoned(cell):
            self.client.delete_run(run_id)

    def link(self, tag: str, value: str) -> str:
        server = self._workspace.server
        home = server.url if server else f"http://{HOST}:{PORT}"
        return _runs_url(home, self.experiment_id, f"tags.{tag}='{value}'")

    def _create_experiment(self) -> str:
        # A server keeps the artifacts where it sees fit.
        own = None if self._workspace.server else (self._workspace.mlruns / "artifacts").as_uri()
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return str(self.client.create_experiment(EXPERIMENT, own, tags))


def connect(workspace: Workspace) -> tuple[Any, str | None]:
    """A client, and the id of recbench's experiment if there is one."""
    from mlflow import MlflowClient

    uri = workspace.tracking_uri
    with _first_contact(workspace):
        client = MlflowClient(uri, uri)
        found = client.get_experiment_by_name(EXPERIMENT)
    if found and found.lifecycle_stage != "active":
        cure = "Restore it" if workspace.server else "Name another --workspace, or restore it"
        raise InputError(
            f"The MLflow experiment '{EXPERIMENT}' in {uri} was deleted. {cure}: "
            f"MLFLOW_TRACKING_URI={uri} mlflow experiments restore -x {found.experiment_id}"
        )
    return client, str(found.experiment_id) if found else None


@contextmanager
def _first_contact(workspace: Workspace) -> Iterator[None]:
    """MLflow retries for minutes, which suits a run under way but not a misspelt address."""
    from mlflow.exceptions import MlflowException

    if (server := workspace.server) is None:
        yield
        return
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    if server.login:
        user, password = server.login
        os.environ.update(MLFLOW_TRACKING_USERNAME=user, MLFLOW_TRACKING_PASSWORD=password)
    added = {name: value for name, value in _IMPATIENT.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    except MlflowException as error:
        fault = (
            "refuses the login" if error.get_http_status_code() in (401, 403) else "gives no answer"
        )
        raise InputError(
            f"The MLflow server {server.url} {fault}. Correct MLFLOW_TRACKING_URI, or unset it "
            "to keep the runs in the workspace."
        ) from None
    finally:
        for name in added:
            del os.environ[name]


def _runs_url(home: str, experiment_id: str, search: str | None = None) -> str:
    """Without `workflowType`, MLflow opens its GenAI view, which shows no runs."""
    only = f"searchFilter={quote(search)}&" if search else ""
    return f"{home}/#/experiments/{experiment_id}/runs?{only}workflowType=machine_learning"


def landing_url(workspace: Workspace, port: int) -> str:
    """The page with this workspace's runs. Read directly, since importing MLflow takes seconds."""
    found = None
    if workspace.database.is_file():
        with closing(sqlite3.connect(workspace.database)) as database:
            query = "SELECT experiment_id FROM experiments WHERE name = ?"
            found = database.execute(query, (EXPERIMENT,)).fetchone()
    if found is None and workspace.server:
        raise InputError(f"MLFLOW_TRACKING_URI sends runs to {workspace.server.url}. Open that.")
    if found is None:
        raise InputError(
            f"{workspace.root} has no runs yet. Run `recbench eval` first, or name the "
            "--workspace that holds them."
        )
    return _runs_url(f"http://{HOST}:{port}", found[0])


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. If `recbench ui` is "
            "not running already, choose another --port."
        ) from None


def serve(workspace: Workspace, port: int) -> NoReturn:
    """Become MLflow's server, so that signals reach it directly."""
    command = [sys.executable, "-P", "-m", "mlflow", "ui", "--host", HOST, "--port", str(port)]
    command += ["--backend-store-uri", workspace.database_uri, "--workers", "1"]
    command += ["--registry-store-uri", workspace.database_uri]
    command += ["--uvicorn-opts", "--log-level warning"]
    os.chdir(workspace.mlruns)
    os.execve(sys.executable, command, PRIVATE_ENVIRONMENT | dict(os.environ) | _VIEWER_ONLY)
