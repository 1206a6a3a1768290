"""`recbench runs` and `recbench show`: finding a stored result, and looking into it."""

from typing import Annotated

from recbench.cli.flags import JsonFlag, PluginsFlag, WorkspaceFlag, argument, flag
from recbench.cli.output import print_json, show
from recbench.core.errors import InputError
from recbench.outcomes.evaluation import Evaluation
from recbench.outcomes.listing import find_runs
from recbench.outcomes.loading import load
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.listing import runs_view
from recbench.results.files import REPORT
from recbench.store.workspace import Workspace

_RUN = "An id from `recbench runs`, a result's folder, or the name of a run or a study."
_USER = "Show this user's history, prompts, answers and leaked rows."


def runs_command(
    kind: Annotated[str | None, flag("KIND", "eval, audit, screen or study.", "--kind")] = None,
    model: Annotated[str | None, flag("NAME", "Only runs of this model.")] = None,
    leak: Annotated[str | None, flag("NAME", "Only runs with this leak.")] = None,
    dataset: Annotated[str | None, flag("NAME", "Only runs on this data set or file.")] = None,
    study: Annotated[str | None, flag("NAME", "Only this study and its cells.")] = None,
    run_name: Annotated[str | None, flag("NAME", "Only runs that were given this name.")] = None,
    experiment: Annotated[str | None, flag("NAME", "Only runs of this experiment.")] = None,
    tags: Annotated[
        list[str] | None, flag("KEY=VALUE", "Only runs with this tag. Repeatable.", "--tag")
    ] = None,
    workspace: WorkspaceFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """List this workspace's finished runs, with their headline scores."""
    wanted = {"kind": kind, "model": model, "leak": leak, "dataset": dataset, "study": study}
    wanted |= {"run_name": run_name, "experiment": experiment}
    result = find_runs(wanted, dict(t.split("=", 1) for t in tags or ()), Workspace.at(workspace))
    show(result, as_json, runs_view(result))


def show_command(
    run: Annotated[str, argument("RUN", _RUN)],
    user: Annotated[str | None, flag("ID", _USER)] = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a stored result again, or all that an evaluation holds about one user."""
    outcome = load(run, workspace=workspace, plugins=plugins or ())
    if user is not None:
        if not isinstance(outcome, Evaluation):
            raise InputError("--user takes an evaluation. See `recbench runs --kind eval`.")
        inspection = outcome.inspect(user)
        show(inspection._user, as_json, inspection._view())
    elif as_json:
        print_json(outcome.to_dict())
    else:
        page = outcome.folder / REPORT
        closing = KeyValues({"Report": page} if page.is_file() else {"Folder": outcome.folder})
        show(outcome._result, False, outcome._view(), Section("", [closing]))
