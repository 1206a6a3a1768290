"""A full disk, a damaged database, and another program's files in the workspace."""

import errno
import logging
import os
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from mlflow import MlflowClient
from safetensors.torch import save_file

import recbench
from recbench.backbones.response_cache import ResponseCache
from recbench.store.faults import explained
from recbench.store.workspace import Workspace
from support.reports import skip_figures


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "write",
    [
        lambda file: torch.save(torch.zeros(99_999), file),
        lambda file: save_file({"weights": torch.zeros(99_999)}, file),
        lambda file: np.savez(file, np.zeros(99_999)),
        lambda file: pd.DataFrame({"n": range(99_999)}).to_parquet(file),
        lambda file: ResponseCache(file, "model").store({"key": {"text": "long" * 99_999}}),
    ],
    ids=["torch", "safetensors", "numpy", "parquet", "replies"],
)
def test_each_librarys_way_of_saying_that_the_disk_is_full(tmp_path, write):
    expected = pytest.raises(recbench.RunError, match=f"disk of {tmp_path} seems to be full")
    with expected, explained(Workspace(tmp_path)), files_up_to(20_000):
        write(tmp_path / "file")


def test_any_other_fault_keeps_its_traceback(tmp_path):
    with pytest.raises(FileNotFoundError), explained(Workspace(tmp_path)):
        (tmp_path / "absent").read_text()


@pytest.mark.parametrize("full_at", ["numpy.savez", "recbench.results.base.Document.to_json"])
def test_a_full_disk_leaves_the_results_as_they_were(
    run, main_run, workspace, mlflow_client, monkeypatch, full_at
):
    before = contents(workspace / "results")
    monkeypatch.setattr(full_at, no_space)
    with pytest.raises(recbench.RunError, match=r"full \(No space left.*same command"):
        run("item-rate", seed=71)
    assert contents(workspace / "results") == before
    assert mlflow_client.search_runs(["1"], max_results=1)[0].info.status == "FAILED"


def test_a_disk_that_is_full_from_the_start_is_no_fault_of_the_input(run, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", no_space)
    with pytest.raises(recbench.RunError, match=r"^The disk of"):
        run("item-rate")


def test_contaminate_says_which_disk_is_full(ratings, neox, workspace, tmp_path, monkeypatch):
    def too_large(_, folder):
        folder.mkdir()
        with files_up_to(20_000):
            save_file({"weights": torch.zeros(99_999)}, folder / "model.safetensors")

    flags = {"data": ratings, "backbone": neox, "workspace": workspace, "progress": False}
    monkeypatch.setattr("recbench.interop.contaminating.inject", no_space)
    with pytest.raises(recbench.RunError, match=f"^The disk of {workspace} "):
        recbench.contaminate(tmp_path / "dirty", "mixed", **flags)
    monkeypatch.undo()
    flags["options"] = {"leak.training.epochs": 0}
    monkeypatch.setattr("recbench.backbones.local.loading.save_merged", too_large)
    with pytest.raises(recbench.InputError, match=f"^Cannot write to {tmp_path}/dirty: File too"):
        recbench.contaminate(tmp_path / "dirty", "mixed", **flags)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_does_not_pass_for_a_bad_trial(run, monkeypatch):
    monkeypatch.setattr("numpy.savez", no_space)
    with pytest.raises(recbench.RunError, match=r"^The disk of"):
        run("itemknn", trials=2, seed=71)


def test_a_cell_that_cannot_be_logged_or_written_again_keeps_its_result(
    ratings, workspace, tmp_path, monkeypatch
):
    (study := tmp_path / "full.yaml").write_text("models: [item-rate]\nseeds: [72]")
    flags = {"data": ratings, "workspace": workspace, "options": {"bootstrap_draws": 100}}
    before = set(workspace.glob("results/cell-*"))
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_batch", _only_parameters(MlflowClient.log_batch))
        [failure] = recbench.sweep(study, workers=0, **flags).failed
    [folder] = set(workspace.glob("results/cell-*")) - before
    assert f"The result is safe in {folder}" in failure["error"]
    kept = contents(folder)
    monkeypatch.setattr(pd.DataFrame, "to_csv", no_space)
    [failure] = recbench.sweep(study, workers=0, **flags).failed
    assert "seems to be full" in failure["error"]
    assert contents(folder) == kept


def _only_parameters(sound):
    return lambda self, run, metrics=(), *more, **named: (
        no_space() if metrics else sound(self, run, metrics, *more, **named)
    )


def test_a_database_that_cannot_grow_prints_no_traceback(run, with_empty_store, tmp_path, caplog):
    logger = logging.getLogger("mlflow.store.db.utils")
    with_empty_store(tmp_path)
    logger.addHandler(caplog.handler)
    try:
        with pytest.raises(recbench.RunError, match="seems to be full"), files_up_to(20_000):
            run("item-rate", workspace=tmp_path)
    finally:
        logger.removeHandler(caplog.handler)
    assert caplog.text == ""


@pytest.mark.parametrize("exists", [False, True])
def test_a_full_disk_leaves_no_half_of_a_named_folder(
    main_run, ratings, workspace, tmp_path, monkeypatch, exists
):
    folder = tmp_path if exists else tmp_path / "new/folder"
    skip_figures(monkeypatch)
    monkeypatch.setattr(pd.DataFrame, "to_csv", no_space)
    with pytest.raises(recbench.InputError, match="No space left"):
        recbench.build_report(main_run, output=folder, workspace=workspace)
    with pytest.raises(recbench.InputError, match="No space left"):
        recbench.export(folder, data=ratings)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_leaves_a_studys_earlier_report(ratings, workspace, tmp_path, monkeypatch):
    skip_figures(monkeypatch)
    (study := tmp_path / "kept.yaml").write_text("models: [item-rate]\nseeds: [73]")
    flags = {"data": ratings, "workspace": workspace, "options": {"bootstrap_draws": 100}}
    folder = recbench.sweep(study, workers=0, **flags).folder
    before, rename = contents(folder), Path.rename
    with monkeypatch.context() as patch:
        # The last step, when all else has been moved into place.
        patch.setattr(
            Path, "rename", lambda a, b: no_space() if a.match("new/tables") else rename(a, b)
        )
        with pytest.raises(recbench.InputError, match="No space left"):
            recbench.build_report(folder, workspace=workspace)
    assert contents(folder) == before
    monkeypatch.setattr(pd.DataFrame, "to_csv", no_space)
    with pytest.raises(recbench.InputError, match="No space left"):
        recbench.sweep(study, workers=0, **flags)
    del before[folder / "study.json"]
    assert contents(folder).items() > before.items()


def test_a_damaged_database_is_named(run, tmp_path):
    (tmp_path / "mlruns").mkdir()
    (tmp_path / "mlruns/mlflow.db").write_text("no database" * 99)
    with pytest.raises(
        recbench.RunError, match=r"mlflow\.db: file is not a database.*move it away"
    ):
        run("item-rate", workspace=tmp_path)


def test_an_old_file_store_is_left_unharmed(run, main_run, workspace, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        old = MlflowClient((tmp_path / "mlruns").as_uri())
        run_id = old.create_run(old.create_experiment("recbench")).info.run_id
        old.log_metric(run_id, "auc", 0.75)
    before = contents(tmp_path / "mlruns")
    shutil.copy(workspace / "mlruns/mlflow.db", tmp_path / "mlruns")
    run("item-rate", workspace=tmp_path)
    assert contents(tmp_path / "mlruns").items() > before.items()
    [found] = old.search_runs([old.get_experiment_by_name("recbench").experiment_id])
    assert found.data.metrics == {"auc": 0.75}
