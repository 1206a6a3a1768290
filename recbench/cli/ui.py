"""`recbench ui`."""

from typing import Annotated

import typer

from recbench.cli.shared import WorkspaceFlag
from recbench.runs import server
from recbench.runs.workspace import Workspace


def command(
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port, on loopback.")
    ] = server.PORT,
    workspace: WorkspaceFlag = None,
) -> None:
    """Open MLflow on this workspace's runs."""
    place = Workspace.at(workspace)
    url = server.landing_url(place, port)
    server.require_free(port)
    server.settle(place)
    print(f"MLflow will be ready in a few seconds; Ctrl-C stops it.\n{url}", flush=True)
    server.serve(place, port)
