"""MLflow's web interface for a workspace, on loopback."""

import os
import socket
import sqlite3
import sys
from contextlib import closing
from typing import NoReturn
from urllib.parse import quote

from recbench.errors import InputError
from recbench.runs.quiet import PRIVATE_ENVIRONMENT
from recbench.runs.workspace import Workspace

EXPERIMENT = "recbench"
HOST, PORT = "127.0.0.1", 5000

_VIEWER_ONLY = {
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PYTHONWARNINGS": "ignore",
    # If MLflow finds `docker` on the path, it calls the Docker daemon at start-up.
    "PATH": "",
}


def runs_url(experiment_id: str, pair: str | None = None, port: int = PORT) -> str:
    """Without `workflowType`, MLflow opens its GenAI view, which shows no runs."""
    only = "searchFilter=" + quote(f"tags.pair='{pair}'") + "&" if pair else ""
    page = f"experiments/{experiment_id}/runs?{only}workflowType=machine_learning"
    return f"http://{HOST}:{port}/#/{page}"


def landing_url(workspace: Workspace, port: int) -> str:
    """The page with this workspace's runs. Read directly, since importing MLflow takes seconds."""
    found = None
    if workspace.database.is_file():
        with closing(sqlite3.connect(workspace.database)) as database:
            query = "SELECT experiment_id FROM experiments WHERE name = ?"
            found = database.execute(query, (EXPERIMENT,)).fetchone()
    if found is None:
        raise InputError(
            f"{workspace.root} has no runs yet. Run `recbench eval` first, or name the "
            "--workspace that holds them."
        )
    return runs_url(found[0], port=port)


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
    command += ["--backend-store-uri", workspace.tracking_uri, "--workers", "1"]
    command += ["--registry-store-uri", workspace.tracking_uri]
    command += ["--uvicorn-opts", "--log-level warning"]
    os.chdir(workspace.mlruns)
    os.execve(sys.executable, command, PRIVATE_ENVIRONMENT | dict(os.environ) | _VIEWER_ONLY)
