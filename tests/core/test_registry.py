import ast
import importlib
import sys
from pathlib import Path

import pytest

import recbench
from recbench.core.registry import Registry
from support.commands import trained

ROOT = Path(__file__).parents[2]
MODEL = """
import numpy as np
import recbench

@recbench.register("model", "{name}")
class Mine(recbench.Model):
    def fit(self, train, valid):
        pass

    def score(self, rows):
        return {scores}
"""


def write_model(folder, scores, name="mine", file="mine.py"):
    (folder / file).write_text(MODEL.format(name=name, scores=scores))
    return folder


def test_changed_plugin_code_misses_the_cache(run, tmp_path):
    rising = run("mine", plugins=write_model(tmp_path, "+np.arange(len(rows))"))
    assert trained(run("mine", plugins=tmp_path)) == []
    falling = run("mine", plugins=write_model(tmp_path, "-np.arange(len(rows))"))
    assert (falling.predictions.clean == -rising.predictions.clean).all()


def test_rows_to_score_hold_no_label(run, tmp_path):
    columns = ["user_id", "item_id", "timestamp", "title", "history", "history_titles"]
    plugins = write_model(tmp_path, f"[float(list(rows) == {columns})] * len(rows)")
    assert set(run("mine", plugins=plugins).predictions.clean) == {1}


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ("np.where(rows.index == 3, np.nan, 1)", r"NaN for test row 3 \(user u0, item \d+\)"),
        ("np.full(len(rows), np.inf)", "infinite for test row 0 .* and 119 more"),
        ("[1.0]", r"shape \(1,\) for 120 test rows"),
        ("rows.title", "not numbers"),
        ("rows.timestamp.sort_values()", "another order"),
    ],
)
def test_bad_scores_fail_the_run_and_log_no_metric(run, mlflow_client, tmp_path, scores, message):
    with pytest.raises(recbench.RunError, match=f"model mine failed in the clean arm.*{message}"):
        run("mine", "in-domain", plugins=write_model(tmp_path, scores))
    for failed in mlflow_client.search_runs(["1"], max_results=2):
        assert (failed.info.status, failed.data.metrics) == ("FAILED", {})
        assert failed.data.params["model"] == "mine"


def test_a_broken_plugin_is_named_and_stops_nothing_else(tmp_path):
    (tmp_path / "broken.py").write_text("import a_missing_library")
    registry = Registry([write_model(tmp_path, "0")])
    assert registry.get("model", "mine").name == "mine"
    with pytest.raises(recbench.InputError, match=r"broken\.py: ModuleNotFoundError"):
        registry.get("model", "broken")
    assert "mine" not in Registry().of_kind("model")


def test_two_plugins_with_one_name_are_an_error(tmp_path):
    with pytest.raises(recbench.InputError, match="Two model plugins are named 'bpr'"):
        Registry([write_model(tmp_path, "0", name="bpr")]).of_kind("model")


FORGETFUL = """
import recbench

@recbench.register("model", "forgetful")
class Forgetful(recbench.Model):
    class Options(recbench.Options):
        extra: int = 0

    def fit(self, train, valid):
        count = lambda folder: {"rows": len(train) + self.options.extra}
        self.rows = self.context.stages.build("count", count).facts["rows"]

    def score(self, rows):
        return [self.rows] * len(rows)
"""


def test_a_stage_that_names_no_input_still_keeps_arms_and_options_apart(run, tmp_path):
    (tmp_path / "forgetful.py").write_text(FORGETFUL)
    for extra in (0, 1):
        first = run("forgetful", "in-domain", {"model.extra": extra}, plugins=tmp_path)
        scores = first.predictions[["clean", "dirty"]].iloc[0] - extra
        assert scores.tolist() == [264, 264 + 10 + 12]


def test_a_plugin_imports_the_helper_beside_it(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        (folder / "_lucky.py").write_text("NUMBER = 7")
    plugins = write_model(tmp_path / "first", "[__import__('_lucky').NUMBER] * len(rows)")
    assert set(run("mine", plugins=plugins).predictions.clean) == {7}
    with pytest.raises(recbench.InputError, match=r"second/_lucky\.py is taken by .*first"):
        Registry([tmp_path / "second"]).of_kind("model")


def test_a_scenario_must_extend_the_options_of_its_kind():
    class Bare(recbench.Scenario):
        Options = recbench.Options

    with pytest.raises(recbench.InputError, match=r"subclass recbench\.Scenario\.Options"):
        recbench.register("scenario", "bare")(Bare)


@pytest.mark.parametrize("rows", ["[1, 1]", "[-1]", "[False, True]", "['a']"])
def test_a_bad_choice_of_leaked_rows_fails_before_any_training(run, tmp_path, rows):
    (tmp_path / "odd.py").write_text(
        "import recbench\n"
        "@recbench.register('scenario', 'odd')\n"
        "class Odd(recbench.Scenario):\n"
        f"    def leak(self, rows, seed): return recbench.leakage.Leak({rows})"
    )
    with pytest.raises(recbench.RunError, match="odd must give index labels"):
        run("bpr", "odd", plugins=tmp_path, workspace=tmp_path / "unused")
    assert not (tmp_path / "unused").exists()


def test_logged_names_are_made_fit_for_mlflow_at_once(run, mlflow_client, tmp_path):
    logging = "self.context.log.add('own', {{{!r}: 0.5}}) or np.ones(len(rows))"
    done = run("mine", plugins=write_model(tmp_path, logging.format("ndcg@10")))
    logged = mlflow_client.get_run(done.to_dict()["mlflow"]["clean"]).data.metrics
    assert logged["own/ndcg_at_10"] == 0.5
    with pytest.raises(recbench.RunError, match=r"clean arm. It logged 'own/f\(x\)'"):
        run("mine", plugins=write_model(tmp_path, logging.format("f(x)")))


def test_built_ins_use_only_the_public_api():
    checked = 0
    for file in (ROOT / "plugins").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "recbench":
                public = getattr(importlib.import_module(node.module), "__all__", [])
                assert {alias.name for alias in node.names} <= set(public), file
                checked += 1
    assert checked > 5


def test_no_built_in_takes_a_name_that_was_free_in_the_first_release(tmp_path):
    listed = (ROOT / "tests" / "stored" / "0.1.0.txt").read_text().splitlines()
    taken = {line.split()[-1] for line in listed if line.startswith("plugins: models ")}
    models = Registry().of_kind("model")
    built_in = {name for name in models if models[name].__module__.startswith("recbench_plugins.")}
    newer = built_in - taken
    assert "successor" in newer
    for name in newer:
        write_model(tmp_path, "[]", name, f"{name}.py")
    registry = Registry(tmp_path)
    assert {registry.get("model", name).__name__ for name in newer} == {"Mine"}
