"""`recbench ui`."""

from typing import Annotated

import typer

from recbench.cli.shared import WorkspaceFlag
from recbench.store.server import PORT, settle
from recbench.store.ui import landing_url, require_free, serve
from recbench.store.workspace import Workspace


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on loopback.")] = PORT,
    workspace: WorkspaceFlag = None,
) -> None:
    """Open MLflow on this workspace's runs."""
    place = Workspace.at(workspace)
    url = landing_url(place, port)
    require_free(port)
    settle(place)
    print(f"MLflow will be ready in a few seconds; Ctrl-C stops it.\n{url}", flush=True)
    serve(place, port)
