"""`recbench runs` and `recbench show`: finding a stored result, and looking into it."""

from pathlib import Path
from typing import Annotated, Any

from recbench.cli.flags import JsonFlag, PluginsFlag, WorkspaceFlag, argument, flag
from recbench.cli.output import links, print_json, show
from recbench.core.errors import InputError
from recbench.outcomes.evaluation import Evaluation
from recbench.outcomes.listing import find_runs
from recbench.outcomes.loading import load
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.listing import runs_view
from recbench.results.files import REPORT
from recbench.results.labels import parse_tags
from recbench.store.pages import comparison_url
from recbench.store.ports import served_now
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
    wanted = {"kind": kind, "model": model, "leak": leak, "dataset": dataset, "study": study}
    wanted |= {"run_name": run_name, "experiment": experiment}
    result = find_runs(wanted, parse_tags(tags or ()), Workspace.at(workspace))
    show(result, as_json, *runs_view(result).blocks)


def show_command(
    run: Annotated[str, argument("RUN", _RUN)],
    user: Annotated[str | None, flag("ID", _USER)] = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    outcome = load(run, workspace=workspace, plugins=plugins or ())
    if user is not None:
        if not isinstance(outcome, Evaluation):
            raise InputError("--user takes an evaluation. See `recbench runs --kind eval`.")
        inspection = outcome.inspect(user)
        show(inspection._user, as_json, inspection._view())
    elif as_json:
        print_json(outcome.to_dict())
    else:
        show(outcome._result, False, outcome._view(), _links(outcome, workspace))


def _links(outcome: Any, workspace: Path | None) -> Section:
    page = outcome.folder / REPORT
    file, place = page if page.is_file() else outcome.folder, Workspace.at(workspace)
    url = getattr(outcome._result, "mlflow_url", None)
    # A folder from elsewhere has no runs in this workspace's store.
    if not url or outcome.folder.parent != place.results.resolve():
        return Section("", [KeyValues({"Report": file})])
    here = outcome._result.model_copy(update={"mlflow_url": served_now(url, place)})
    is_pair = isinstance(outcome, Evaluation) and here.leak
    return links(file, here.mlflow_url, workspace, comparison_url(here) if is_pair else "")
