"""MLflow's own pages on a workspace's database, served on loopback."""

import os
import sys
from contextlib import suppress
from typing import NoReturn

from recbench.core import progress
from recbench.core.errors import InputError, RecbenchError
from recbench.core.quiet import PRIVATE_ENVIRONMENT, quiet_libraries
from recbench.results.headline import METRIC, Measured, headline_data
from recbench.results.logged import RunData
from recbench.store import database, pages, ports
from recbench.store.faults import explained
from recbench.store.finding import read_result
from recbench.store.ports import HOST
from recbench.store.server import Store
from recbench.store.workspace import Workspace

_VIEWER_ONLY = {
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PYTHONWARNINGS": "ignore",
    # If MLflow finds `docker` on the path, it calls the Docker daemon at start-up.
    "PATH": "",
}


def _experiments_in(workspace: Workspace) -> dict[str, str]:
    """Their ids by name, the latest run's first."""
    if found := database.experiments(workspace.database):
        return found
    if (server := workspace.server) and not server.file:
        is_web = workspace.web_server is not None
        how = "Open that" if is_web else "Give that to `mlflow ui --backend-store-uri`"
        elsewhere = f"MLFLOW_TRACKING_URI sends runs to {server.url}. {how}."
        raise InputError(server.refusal or elsewhere)
    raise InputError(
        f"{workspace.root} has no runs yet. Run `recbench eval` first, or name the "
        "--workspace that holds them."
    )


def landing_urls(workspace: Workspace, port: int) -> dict[str, str]:
    """The table of each experiment's runs."""
    home, urls = f"http://{HOST}:{port}", {}
    for name, number in _experiments_in(workspace).items():
        urls[name] = pages.table_url(
            home, number, pages.ALL_RUNS if _has_view(workspace, number) else None
        )
    return urls


def add_headlines(workspace: Workspace) -> None:
    """Release 0.1.0 logged neither the table's view nor the figures that it shows."""
    bare = [each for each in _experiments_in(workspace).values() if not _has_view(workspace, each)]
    headlines: dict[str, RunData] = {}
    for run_id, arm in database.arms_without(workspace.database, METRIC).items():
        # Its files may be gone, and a study's run has no headline.
        with suppress(InputError):
            result = read_result(workspace.artifacts / run_id / "artifacts")
            if isinstance(result, Measured):
                headlines[run_id] = headline_data(result, arm)
    if not (bare or headlines):
        return
    try:
        with quiet_libraries(), explained(workspace):
            store = Store(workspace)
            for run_id, data in headlines.items():
                store.log(run_id, data)
            for experiment_id in bare:
                store.add_view_of_all_runs(experiment_id)
    except (RecbenchError, OSError) as error:
        progress.say(f"Older runs could not be given their columns: {error}", always=True)


def _has_view(workspace: Workspace, experiment_id: str) -> bool:
    return database.has_tag(workspace.database, experiment_id, pages.view_tag(pages.ALL_RUNS))


def require_free(port: int) -> None:
    if reason := ports.refusal(port):
        raise InputError(
            f"Cannot listen on port {port}: {reason}. Choose another --port, or leave that out "
            "to get a free one."
        )


def serve(workspace: Workspace, port: int) -> NoReturn:
    """Become MLflow's server, so that signals reach it directly."""
    command = [sys.executable, "-P", "-m", "mlflow", "ui", "--host", HOST, "--port", str(port)]
    command += ["--backend-store-uri", workspace.database_uri, "--workers", "1"]
    command += ["--registry-store-uri", workspace.database_uri]
    command += ["--uvicorn-opts", "--log-level warning"]
    environment = PRIVATE_ENVIRONMENT | dict(os.environ) | _VIEWER_ONLY
    environment.pop("MLFLOW_TRACKING_URI", None)
    try:
        ports.claim(workspace, port)
    except OSError as error:
        progress.say(f"Other commands' links will not know this port: {error}", always=True)
    os.chdir(workspace.database.parent)
    os.execve(sys.executable, command, environment)
