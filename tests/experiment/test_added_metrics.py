"""A metric of `task.metrics` in every output of eval, score and compare."""

import io
import json

import pandas as pd
import pytest
from mlflow import MlflowClient
from rich.console import Console
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from recbench.reporting.console import to_terminal
from recbench.reporting.views.evaluation import evaluation_view
from recbench.results.evaluation import EvalResult

PLUGIN = '''
import recbench

@recbench.register("metric", "mean-id")
class MeanId(recbench.UserMetric):
    """The mean <id> of the listed items."""

    needs = "lists"
    higher_is_better = False

    def per_user(self, rows):
        return rows["item_id"].astype(float).groupby(rows["user"]).mean()
'''
LEGEND = "mean-id: The mean <id> of the listed items. Lower is better."


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    (folder / "mean_id.py").write_text(PLUGIN)
    return folder


@pytest.fixture(scope="module")
def measured(run, plugins):
    options = {"task.metrics": ["mean-id", "hr@20"]}
    return run("mostpop", "in-domain", options, task="topn", plugins=plugins)


def mean_id(evaluation, arm):
    lists = pd.read_parquet(evaluation.folder / "lists.parquet").query("rank <= 10")
    return lists[arm].astype(float).groupby(lists["user_id"]).mean().mean()


def figures(outcome):
    return outcome.results.set_index(["metric", "slice"]).loc["mean-id@10", "all"]


def test_it_stands_in_the_json_the_page_and_mlflow(measured, workspace):
    expected, document = mean_id(measured, "dirty"), measured.to_dict()
    assert figures(measured).dirty == pytest.approx(expected)
    assert document["added_metrics"][0]["higher_is_better"] is False
    page = measured.report.read_text(encoding="utf-8")
    assert f"{expected:.4f}" in page
    assert LEGEND.replace("<id>", "&lt;id&gt;") in page
    logged = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")
    logged = logged.get_run(document["mlflow"]["dirty"]).data.metrics
    assert logged["mean-id_at_10_all"] == pytest.approx(expected)
    assert "delta/mean-id_at_10_exposure" in logged


def test_a_stored_result_shows_it_without_its_plugin(measured):
    screen, stored = io.StringIO(), EvalResult.read(measured.folder / "result.json")
    assert stored == measured._result
    to_terminal(evaluation_view(stored), Console(file=screen, width=200))
    lines = [line.strip() for line in screen.getvalue().splitlines()]
    assert {"HR@20", "Recall@10", "mean-id@10"} < set(lines)
    assert "mean-id@5" not in lines
    assert LEGEND in lines


def test_compare_measures_what_both_runs_measured(measured, run, plugins):
    other = run("itemknn", options={"task.metrics": ["mean-id"]}, task="topn", plugins=plugins)
    difference = recbench.compare(f"{measured.folder}:dirty", other, plugins=plugins)
    found = figures(difference)
    assert [found.a, found.b] == pytest.approx(
        [mean_id(measured, "dirty"), mean_id(other, "clean")]
    )
    assert "hr@20 is left out, since A and B did not both" in difference.to_dict()["notes"][-1]

    words = ["compare", str(measured.folder), f"{measured.folder}:dirty"]
    own = json.loads(CliRunner().invoke(app, [*words, f"--plugins={plugins}", "--json"]).stdout)
    [same] = [r for r in own["results"] if (r["metric"], r["slice"]) == ("mean-id@10", "all")]
    assert same["ci"] == pytest.approx(figures(measured).ci)
    assert LEGEND in CliRunner().invoke(app, [*words, f"--plugins={plugins}"]).stdout
    assert "mean-id is left out. Name its plugin's" in CliRunner().invoke(app, words).stdout


def test_an_outside_model_gets_the_exports_metrics(measured, ratings, workspace, plugins, tmp_path):
    options = {"task.metrics": ["mean-id"], "bootstrap_draws": 100}
    recbench.export(tmp_path, task="topn", data=ratings, options=options, plugins=plugins)
    lists = pd.read_parquet(measured.folder / "lists.parquet").rename(columns={"clean": "item_id"})
    scored = recbench.score(tmp_path, lists, workspace=workspace, plugins=plugins)
    assert figures(scored).clean == pytest.approx(mean_id(measured, "clean"))
