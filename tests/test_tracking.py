from pathlib import Path

import pytest

import recbench
from recbench.llm.network import Network


@pytest.fixture(scope="module")
def runs(main_run, mlflow_client):
    return {arm: mlflow_client.get_run(id) for arm, id in main_run.to_dict()["mlflow"].items()}


def test_both_runs_hold_their_own_scores_under_the_same_names(main_run, runs):
    clean, dirty = (runs[arm].data.metrics for arm in ("clean", "dirty"))
    assert set(clean) == {name for name in dirty if not name.startswith("leak/")}
    for result in main_run.to_dict()["results"]:
        name = f"{result['metric']}_{result['slice']}"
        assert (clean.get(name), dirty.get(name)) == (result["clean"], result["dirty"])
        assert dirty.get(f"delta/{name}") == result["delta"]
        interval = [dirty.get(f"delta/{name}_ci_{end}") for end in ("low", "high")]
        assert interval == (result["ci"] or [None, None])
    assert dirty["delta/auc_exposure"] == pytest.approx(
        dirty["delta/auc_seen"] - dirty["delta/auc_unseen"]
    )


def test_the_parameters_tell_what_ran(main_run, runs):
    document, dirty = main_run.to_dict(), runs["dirty"].data.params
    assert runs["clean"].data.params == dirty | {"arm": "clean"}
    assert dirty["data.fingerprint"] == document["fingerprint"]
    assert dirty["backbone.revision"] == document["backbone_revision"]
    assert dirty["version.recbole"] == "1.2.0"
    assert (dirty["leak"], dirty["channel"], dirty["model.hash.bits"]) == ("mixed", "backbone", "8")
    assert {run.info.status for run in runs.values()} == {"FINISHED"}


def test_loss_curves_survive_the_cache(run, main_run, mlflow_client):
    dirty = run("binllm", "mixed").to_dict()["mlflow"]["dirty"]
    for stage, steps in {"leak": 6, "hash": 20, "text": 17}.items():
        curve = mlflow_client.get_metric_history(dirty, f"{stage}/loss")
        assert sorted(point.step for point in curve) == list(range(1, steps + 1))


def test_the_artifacts_lie_under_mlruns(runs, workspace):
    folder = Path(runs["dirty"].info.artifact_uri.removeprefix("file://"))
    assert folder.is_relative_to(workspace / "mlruns")
    names = "config.yaml leak-sample.txt ledger.parquet predictions.csv predictions.parquet"
    names += " report.html result.json"
    assert sorted(file.name for file in folder.iterdir()) == names.split()
    assert "generated stand-ins" in (folder / "leak-sample.txt").read_text(encoding="utf-8")
    assert "generated stand-ins" in runs["dirty"].data.tags["mlflow.note.content"]


def test_a_nan_loss_after_a_good_clean_arm_logs_no_metric(run, mlflow_client, monkeypatch):
    sound = Network.target_losses
    monkeypatch.setattr(Network, "target_losses", lambda *given: sound(*given) * float("nan"))
    with pytest.raises(recbench.RunError, match=r"for tallrec failed.*NaN.*row \d+ \('Question"):
        run("tallrec", "in-domain", seed=43)
    latest = mlflow_client.search_runs(["1"], max_results=2)
    assert [(each.info.status, each.data.metrics) for each in latest] == [("FAILED", {})] * 2


def test_a_workspace_may_have_any_name(run, tmp_path):
    folder = tmp_path / "my runs? 100%41 #é"
    run("item-rate", workspace=folder)
    assert list(tmp_path.iterdir()) == [folder]
    assert (folder / "mlruns/mlflow.db").stat().st_size > 0
    assert list((folder / "mlruns/artifacts").rglob("report.html"))
