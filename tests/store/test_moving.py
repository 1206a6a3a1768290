"""A workspace that is copied, then moved."""

import shutil
from pathlib import Path

from mlflow import MlflowClient

import recbench
from support.reports import skip_figures


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_a_copy_spares_the_original_and_a_moved_study_goes_on(
    main_run, workspace, ratings, tmp_path, monkeypatch
):
    skip_figures(monkeypatch)
    first, copy, moved = tmp_path / "first", tmp_path / "a copy, 100%", tmp_path / "moved"
    (first / "mlruns").mkdir(parents=True)
    shutil.copy(workspace / "mlruns/mlflow.db", first / "mlruns")
    (study := tmp_path / "study.yaml").write_text("models: [item-rate]")
    flags = {"data": ratings, "options": {"bootstrap_draws": 100}, "workers": 0}
    swept = recbench.sweep(study, workspace=first, **flags).to_dict()
    before = contents(first)
    times = [(first / file).stat().st_mtime_ns for file in before]

    shutil.copytree(first, copy)
    recbench.build_report("study", workspace=copy)
    assert [(first / file).stat().st_mtime_ns for file in before] == times
    assert contents(first) == before

    shutil.rmtree(first)
    copy.rename(moved)
    assert (
        recbench.sweep(study, dry_run=True, workspace=moved, **flags).cells[0].state == "finished"
    )
    again = recbench.sweep(study, seeds=2, workspace=moved, **flags).cells
    assert again[0]["mlflow"] == swept["cells"][0]["mlflow"]
    client = MlflowClient(f"sqlite:///{moved}/mlruns/mlflow.db")
    for cell in again:
        logged = Path(client.download_artifacts(cell["mlflow"]["clean"], "report.html"))
        assert logged.read_bytes() == Path(cell["report"]).read_bytes()
    assert sorted(tmp_path.iterdir()) == [moved, study]
