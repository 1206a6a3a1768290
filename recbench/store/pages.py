"""Links to MLflow's pages.

No address can choose the columns of a table of runs. A saved view can, which is a tag of the
experiment, and an address can name that.
"""

import json
from collections.abc import Sequence
from urllib.parse import urlencode

from recbench.results.evaluation import EvalResult
from recbench.results.headline import DELTA, METRIC, SCORE

ALL_RUNS = "recbench"
"""The key of the view that each experiment has in which recbench logs."""

# In pixels. Those up to the delta fit between MLflow's two side panels on a screen of 1366.
_FIXED = {"runDateAndNestInfo": 44, "attributes.`Run Name`": 130}
_COLUMNS = {
    "params.`model`": 76,
    "params.`leak`": 84,
    "tags.`arm`": 68,
    "params.`seed`": 52,
    f"tags.`{METRIC}`": 76,
    f"metrics.`{SCORE}`": 66,
    f"metrics.`{DELTA}`": 92,
}
_LAST = {
    "tags.`status`": 104,
    "tags.`flagged`": 72,
    "attributes.`Dataset`": 170,
    "params.`backbone`": 300,
}


def view_tag(key: str) -> str:
    return f"mlflow.sharedViewState.{key}"


def view(search: str = "", further: Sequence[str] = ()) -> str:
    """The runs that match, with further columns. MLflow hides a column that none of them has."""
    columns = _COLUMNS | dict.fromkeys(further, 130) | _LAST
    state = {
        "searchFilter": search,
        "selectedColumns": list(columns),
        "columnOrder": list(_FIXED | columns),
        "columnWidths": _FIXED | columns,
    }
    return json.dumps(state, separators=(",", ":"))


def view_of_all_runs() -> str:
    """With a name, it is also in the Views menu. That holds 40, so no other view has one."""
    return json.dumps({"name": ALL_RUNS, "createdAt": 0, "state": view()})


def table_url(home: str, experiment_id: str, key: str | None) -> str:
    """Without `workflowType`, the side bar is that of MLflow's GenAI pages."""
    chosen = f"viewStateShareKey={key}&" if key else ""
    return f"{home}/#/experiments/{experiment_id}/runs?{chosen}workflowType=machine_learning"


def comparison_url(result: EvalResult) -> str:
    """MLflow's comparison of the arms. It plots their first metric, which is the headline."""
    home, _, page = result.mlflow_url.partition("/#/experiments/")
    # It finds the runs only if they come first.
    asked = {"runs": result.run_ids, "experiments": [page.partition("/")[0]]}
    texts = {name: json.dumps(ids, separators=(",", ":")) for name, ids in asked.items()}
    return f"{home}/#/compare-runs?{urlencode(texts, safe=',')}"
