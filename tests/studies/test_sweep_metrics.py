"""A metric plugin, and a model that ignores its leak, in a sweep and in its report."""

from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

import recbench
from support.latex import cells, spans
from support.reports import IGNORES_ITS_BACKBONE, skip_figures
from support.surface import printed

PLUGIN = """
import recbench

@recbench.register("metric", "mean-id")
class MeanId(recbench.UserMetric):
    needs = "lists"
    higher_is_better = False

    def per_user(self, rows):
        return rows["item_id"].astype(float).groupby(rows["user"]).mean()
"""
STUDY = """
models: [itemknn]
leaks: [in-domain]
seeds: 2
settings: {task: {name: topn, metrics: [mean-id@5]}, bootstrap_draws: 100}
"""


@pytest.fixture(scope="module", autouse=True)
def _no_figures():
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_figures(monkeypatch)
        yield


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    (folder / "mean_id.py").write_text(PLUGIN + IGNORES_ITS_BACKBONE)
    return folder


@pytest.fixture(scope="module")
def sweep(plugins, workspace, ratings):
    def run(text):
        (study := plugins / "measured.yaml").write_text(text)
        flags = {"workspace": workspace, "plugins": plugins, "data": ratings}
        return recbench.sweep(study, workers=0, progress=False, **flags)

    return run


@pytest.fixture(scope="module")
def swept(sweep):
    return sweep(STUDY)


def effects(document, metric):
    return {each["slice"]: each for each in document["effects"] if each["metric"] == metric}


def logged(swept, workspace, metric):
    client = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")
    metrics = client.get_run(swept.to_dict()["mlflow_run"]).data.metrics
    names = (name.split("/") for name in metrics)
    return {(n[0], n[3]): metrics["/".join(n)] for n in names if n[2] == metric}


def test_a_studys_metric_gets_slices_paired_intervals_and_mlflow(swept, workspace):
    found = effects(swept.to_dict()["findings"], "mean-id@5")
    assert {"all", "seen", "unseen", "exposure", "popular items"} <= found.keys()
    of_cells = swept.results.query("metric == 'mean-id@5'").groupby("slice").delta.mean()
    assert {name: found[name]["delta"] for name in of_cells.index} == pytest.approx(dict(of_cells))
    assert found["all"]["ci_low"] < found["all"]["delta"] < found["all"]["ci_high"]
    figures = logged(swept, workspace, "mean-id_at_5")
    assert figures["delta", "seen"] == found["seen"]["delta"]
    assert figures["delta_ci_high", "all"] == found["all"]["ci_high"]


def test_a_metric_that_is_better_when_lower_is_said_to_be(swept):
    assert swept.to_dict()["findings"]["lower_is_better"] == ["mean-id@5"]
    tables = swept.folder / "tables"
    assert "Lower is better" in (tables / "mean-id-5-by-exposure.tex").read_text(encoding="utf-8")
    assert "Lower" not in (tables / "ndcg-10-by-exposure.tex").read_text(encoding="utf-8")


def test_report_finds_a_metric_by_flag_or_environment(swept, workspace, plugins, monkeypatch):
    report = "report", swept.folder, f"--workspace={workspace}"
    without = printed(*report, "--metric=coverage@10")
    assert "mean-id@5. Its plugin was not found" in " ".join(without["notes"])
    covered = swept.results.query("metric == 'coverage@10' and slice == 'all'").dirty.mean()
    assert effects(without, "coverage@10")["all"]["dirty"] == pytest.approx(covered)

    by_flag = effects(printed(*report, "--metric=mean-id@3", f"--plugins={plugins}"), "mean-id@3")
    assert logged(swept, workspace, "mean-id_at_3")["delta", "all"] == by_flag["all"]["delta"]
    monkeypatch.setenv("RECBENCH_PLUGINS", str(plugins))
    assert effects(printed(*report, "--metric=mean-id@3"), "mean-id@3") == by_flag


def test_columns_get_a_new_folder_and_the_names_that_papers_use(swept, workspace):
    own = {file: file.read_bytes() for file in swept.folder.glob("tables/*")}
    flags = "--columns=recall@10,HR@10", "--columns=NDCG@10", f"--workspace={workspace}"
    found = printed("report", swept.folder, *flags)
    assert {file: file.read_bytes() for file in swept.folder.glob("tables/*")} == own
    table = Path(found["report"]).with_name("tables") / "main-table.tex"
    latex = table.read_text(encoding="utf-8")
    assert spans(latex) == ["Recall@10", "HR@10", "nDCG@10"]
    recall = swept.results.query("metric == 'recall@10' and slice == 'all'").dirty.mean()
    assert cells(latex)[3][3] == f"{recall:.4f}"
    assert effects(found, "ndcg@10") == effects(swept.to_dict()["findings"], "ndcg@10")


def test_a_report_measures_coverage_at_20_as_a_run_with_that_length_does(run, workspace):
    short, long = (run("itemknn", "in-domain", {"task.k": k}, task="topn") for k in (10, 20))
    assert pd.read_parquet(short.folder / "lists.parquet")["rank"].max() == 10
    effects = recbench.build_report(short, metrics="coverage@20", workspace=workspace).tables[
        "effects"
    ]
    found, expected = (
        table.set_index(["metric", "slice"]).loc[("coverage@20", "all"), ["clean", "dirty"]]
        for table in (effects, long.results)
    )
    assert found.tolist() == pytest.approx(expected.tolist())


def test_a_cutoff_beyond_the_stored_lists_says_how_to_get_it(swept, workspace):
    with pytest.raises(recbench.InputError, match=r"lists of 20 items.*200 among its task\.k"):
        recbench.build_report(swept, metrics=["coverage@200"], workspace=workspace)


def test_a_model_that_ignored_the_dirty_backbone_is_named_and_has_no_effect(sweep, neox):
    small = "{bootstrap_draws: 100, history.length: 2, leak.training.epochs: 1, cases: 0}"
    found = sweep(f"models: [deaf]\nleaks: [in-domain]\nbackbones: [{neox}]\nsettings: {small}")
    assert found.failed == []
    assert set(found.results.used_dirty_backbone) == {False}
    assert "deaf under in-domain (epochs 1) did not use the dirty backbone" in found.verdict[0]
    assert found.verdict[0] in found.report.read_text(encoding="utf-8").replace("&#39;", "'")
    assert not [each for each in found.verdict if "AUC" in each]
    assert found.to_dict()["findings"]["effects"] == []
