"""`recbench compare`."""

from typing import Annotated

import typer

from recbench.cli.shared import JsonFlag, WorkspaceFlag, console, print_json
from recbench.interop.difference import compare
from recbench.reporting.views.compare import print_contrast
from recbench.store.server import settle
from recbench.store.workspace import Workspace

_SIDE = "An MLflow run id, a result folder or a file of predictions. Add :dirty for that arm."


def command(
    a: Annotated[str, typer.Argument(metavar="A", help=_SIDE, show_default=False)],
    b: Annotated[str, typer.Argument(metavar="B", help="The same.", show_default=False)],
    workspace: WorkspaceFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the difference B − A between two runs or files on the same rows, with its interval."""
    settle(Workspace.at(workspace))
    difference = compare(a, b, workspace=workspace)
    if as_json:
        print_json(difference.to_dict())
    else:
        print_contrast(difference._contrast, console())
