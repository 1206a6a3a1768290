"""`recbench compare`."""

from typing import Annotated

from recbench.cli.shared import JsonFlag, PluginsFlag, WorkspaceFlag, argument, show
from recbench.interop.difference import compare
from recbench.reporting.views.compare import compare_view
from recbench.store.server import settle
from recbench.store.workspace import Workspace

_SIDE = "An MLflow run id, a result folder or a file of predictions. Add :dirty for that arm."


def command(
    a: Annotated[str, argument("A", _SIDE)],
    b: Annotated[str, argument("B", "The same.")],
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the difference B − A between two runs or files on the same rows, with its interval."""
    settle(Workspace.at(workspace))
    result = compare(a, b, workspace=workspace, plugins=plugins or ())._result
    show(result, as_json, compare_view(result))
