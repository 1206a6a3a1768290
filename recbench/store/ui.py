"""MLflow's own pages on a workspace's database, served on loopback."""

import os
import socket
import sys
from typing import NoReturn

from recbench.core.errors import InputError
from recbench.core.quiet import PRIVATE_ENVIRONMENT
from recbench.store import database
from recbench.store.server import HOST, runs_url
from recbench.store.workspace import Workspace

_VIEWER_ONLY = {
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PYTHONWARNINGS": "ignore",
    # If MLflow finds `docker` on the path, it calls the Docker daemon at start-up.
    "PATH": "",
}


def landing_url(workspace: Workspace, port: int) -> str:
    """The page with this workspace's runs."""
    if found := database.experiment_id(workspace.database):
        return runs_url(f"http://{HOST}:{port}", found)
    if (server := workspace.server) and not server.file:
        is_web = workspace.web_server is not None
        how = "Open that" if is_web else "Give that to `mlflow ui --backend-store-uri`"
        elsewhere = f"MLFLOW_TRACKING_URI sends runs to {server.url}. {how}."
        raise InputError(server.refusal or elsewhere)
    raise InputError(
        f"{workspace.root} has no runs yet. Run `recbench eval` first, or name the "
        "--workspace that holds them."
    )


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
    environment = PRIVATE_ENVIRONMENT | dict(os.environ) | _VIEWER_ONLY
    environment.pop("MLFLOW_TRACKING_URI", None)
    os.chdir(workspace.database.parent)
    os.execve(sys.executable, command, environment)
