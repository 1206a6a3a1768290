"""Running, resuming and recording a study, in this process."""

import json
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

import recbench
from recbench.cache.sessions import is_held
from recbench.detection.options import AuditSettings
from recbench.results.logged import NOTE, RunData
from recbench.results.study import PlannedStage
from recbench.settings import Settings
from recbench.store.recorder import attach
from recbench.store.workspace import Server, Workspace
from recbench.studies.grid import Cell
from recbench.studies.outcome import _as_released
from recbench.studies.workers.dispatch import next_cell
from recbench.studies.workers.worker import Site, own_code, unfit
from support.ratings import generate, write_ratings
from support.reports import skip_figures

PLUGIN = """
import pathlib
import recbench

@recbench.register("model", "parity")
class Parity(recbench.Model):
    def fit(self, train, valid):
        if pathlib.Path(__file__).with_name("broken").exists():
            raise ValueError("out of [order]")

    def score(self, rows):
        return -(rows["item_id"].astype(int) % 2)
"""


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    def build_report(folder, **_):
        return SimpleNamespace(page=folder / "report.html", verdict=[], to_dict=dict)

    monkeypatch.setattr("recbench.reporting.api.build_report", build_report)
    skip_figures(monkeypatch)


@pytest.fixture(scope="module")
def place(tmp_path_factory, with_empty_store):
    return Workspace.at(with_empty_store(tmp_path_factory.mktemp("sweeps")))


@pytest.fixture
def study(tmp_path, place, request):
    """Two cells, which no other test's study holds."""
    (tmp_path / "parity.py").write_text(PLUGIN)
    file = tmp_path / f"{request.node.originalname[5:30]}.yaml"
    file.write_text("title: Mine\nmodels: [parity, item-rate]\nleaks: [in-domain]\n")
    flags = {"workspace": place.root, "plugins": tmp_path, "data": write_ratings(tmp_path / "data")}

    def run(dry_run=False, **options):
        options = {"bootstrap_draws": 100, **options}
        return recbench.sweep(
            file, dry_run=dry_run, workers=0, options=options, progress=False, **flags
        )

    return run


def client(place):
    return MlflowClient(place.store_name, place.store_name)


def all_runs(place):
    return {run.info.run_id: run.info.status for run in client(place).search_runs(["1"])}


def clean_runs(swept):
    return [cell["mlflow"]["clean"] for cell in swept.cells]


def test_the_stored_study_names_its_cells_and_its_own_run(study, place, tmp_path):
    swept = study()
    stored = json.loads((swept.folder / "study.json").read_text())
    files = [place.root / folder / "result.json" for folder in stored["cells"]]
    assert [json.loads(file.read_text()) for file in files] == swept.to_dict()["cells"]
    assert [cell["model"] for cell in swept.cells] == ["parity", "item-rate"]
    assert (stored["format"], stored["title"], stored["failed"]) == (1, "Mine", [])
    assert "--set threads=" in stored["command"]
    assert (swept.folder / "study.yaml").read_text() == next(tmp_path.glob("*.yaml")).read_text()
    assert set(swept.results["cell"]) == {
        f"{m}, in-domain, seed 0" for m in ("parity", "item-rate")
    }

    attach(place, stored["mlflow_run"], [files[0]], RunData(tags={NOTE: "A verdict."}))
    own = client(place).get_run(stored["mlflow_run"])
    assert (own.info.status, own.data.tags["arm"]) == ("FINISHED", "study")
    assert own.data.tags["mlflow.note.content"] == "A verdict."
    artifacts = {file.path for file in client(place).list_artifacts(own.info.run_id)}
    assert artifacts == {"study.json", "study.yaml", "result.json"}
    [tag] = [tag for tag in own.data.tags if tag.startswith("study_")]
    assert tag in own.data.tags["cells"]
    assert len(client(place).search_runs(["1"], f"tags.{tag}='true'")) == 1 + 2 * 2


def test_no_other_sweep_can_remove_a_report_while_it_is_written(study, place, monkeypatch):
    lock = place.stages.with_name("studies.lock")
    monkeypatch.setattr("recbench.reporting.api.build_report", lambda *_, **__: is_held(lock))
    assert study()._report is True


def test_a_rerun_runs_and_logs_nothing(study, place):
    assert [cell.state for cell in study(dry_run=True).cells] == ["left"] * 2
    first, runs = study(), all_runs(place)
    assert [cell.state for cell in study(dry_run=True).cells] == ["finished"] * 2
    again = study()
    assert (again.cells, again.folder, all_runs(place)) == (first.cells, first.folder, runs)


def test_later_options_at_their_defaults_do_not_rename_a_studys_folder():
    def options(settings, group):
        return _as_released(Cell("", settings))[group].keys()

    assert options(Settings(), "task") == {"name", "threshold", "k", "candidates"}
    assert "titled" not in options(Settings(), "split")
    assert "metrics" in options(Settings.parse({"task": {"metrics": ["brier"]}}), "task")
    assert "detectors" not in options(AuditSettings(), "audit")


def test_a_failed_cell_spares_the_rest_and_is_run_again(study, place, tmp_path):
    (tmp_path / "broken").touch()
    # With a seed of its own, since another test's cache would spare it the fitting.
    before, first = all_runs(place), study(seed=11)
    error = "ValueError: out of [order]"
    assert first.failed == [{"label": "parity, in-domain, seed 11", "error": error}]
    assert [cell["model"] for cell in first.cells] == ["item-rate"]
    assert first.report
    (tmp_path / "broken").unlink()
    again = study(seed=11)
    assert (again.failed, again.cells[1], again.folder) == ([], first.cells[0], first.folder)
    new = [status for run, status in all_runs(place).items() if run not in before]
    assert new == ["FINISHED"] * (1 + 2 * 2)


def test_a_leak_that_crashes_while_cells_are_checked_spares_the_rest(study, tmp_path):
    crash = """
@recbench.register("scenario", "crash")
class Crash(recbench.Scenario):
    def leak(self, rows, seed):
        return rows["nothing"]
"""
    (tmp_path / "parity.py").write_text(PLUGIN + crash)
    next(tmp_path.glob("*.yaml")).write_text("models: [item-rate]\nleaks: [crash, null]")
    swept = study()
    assert swept.failed == [{"label": "item-rate, crash, seed 0", "error": "KeyError: 'nothing'"}]
    assert [cell["leak"] for cell in swept.cells] == [None]


def test_what_was_deleted_is_made_again_and_not_doubled(study, place):
    swept, count = study(), len(all_runs(place))

    folder = Path(swept.cells[0]["report"]).parent
    for delete in (
        lambda _: shutil.rmtree(folder),
        lambda _: (folder / "predictions.parquet").unlink(),
        lambda cell: client(place).delete_run(cell["mlflow"]["dirty"]),
    ):
        delete(swept.cells[0])
        before, swept = clean_runs(swept), study()
        assert [a == b for a, b in zip(before, clean_runs(swept), strict=True)] == [False, True]
        assert (folder / "predictions.parquet").is_file()
        assert len(all_runs(place)) == count


def test_an_edit_is_never_served_an_old_result(study, tmp_path):
    def aucs(swept):
        return [cell["results"][0]["clean"] for cell in swept.cells]

    first = study()
    (tmp_path / "parity.py").write_text(PLUGIN.replace("return -(", "return +("))
    edited = study()
    assert aucs(edited) == pytest.approx([1 - aucs(first)[0], aucs(first)[1]])
    assert clean_runs(edited)[1] == clean_runs(first)[1]
    for change in ({"bootstrap_draws": 101}, {"threads": 63}):
        assert {cell.state for cell in study(dry_run=True, **change).cells} == {"left"}
    write_ratings(tmp_path / "data", generate(seed=1))
    assert {cell.state for cell in study(dry_run=True).cells} == {"left"}


def test_a_cell_is_run_again_after_an_edit_to_a_module_that_only_fitting_loads(study, tmp_path):
    loads = 'self.sign = importlib.import_module("_sign_of_" + "parity").SIGN'
    plugin = PLUGIN.replace("    if ", f"    {loads}\n        if ").replace("-(", "self.sign * (")
    (tmp_path / "parity.py").write_text(f"import importlib{plugin}")
    next(tmp_path.glob("*.yaml")).write_text("models: [parity]")

    def swept_with(helper):
        (tmp_path / "_sign_of_parity.py").write_text(helper)
        sys.modules.pop("_sign_of_parity", None)
        return study()

    first = swept_with("SIGN = 1")
    assert swept_with("SIGN = 1  # A comment.").cells == first.cells
    edited = swept_with("SIGN = -1")
    assert edited.results.clean[0] == pytest.approx(1 - first.results.clean[0])


def test_a_cell_whose_plugin_changes_under_way_is_refused(study, tmp_path):
    edits_itself = 'pathlib.Path(__file__).write_text(pathlib.Path(__file__).read_text() + "x = 1")'
    (tmp_path / "parity.py").write_text(
        PLUGIN.replace("    if ", f"    {edits_itself}\n        if ")
    )
    next(tmp_path.glob("*.yaml")).write_text("models: [parity]\nseeds: 2")
    [failure] = study().failed
    assert "not what it was when the sweep began" in failure["error"]


def test_a_worker_takes_a_cell_that_need_not_wait():
    def cell(seed, *keys):
        stages = [PlannedStage(name="stage", key=key, cached=key == "cached") for key in keys]
        return SimpleNamespace(stages=stages, settings=SimpleNamespace(seed=seed))

    running = cell(0, "cached", "backbone")
    waits, same_seed, free = cell(0, "backbone"), cell(0, "other"), cell(1, "cached")
    assert next_cell([waits, same_seed, free], [running]) is free
    assert next_cell([waits, same_seed], [running]) is same_seed
    assert next_cell([waits, same_seed], []) is waits


def test_a_worker_must_share_the_workspace_the_code_and_a_safe_store(tmp_path):
    site = Site(Workspace(tmp_path), [], tmp_path, socket.gethostname(), own_code(), tmp_path)
    assert unfit(site) is None
    assert "does not see the workspace" in unfit(replace(site, mark=tmp_path / "gone"))
    assert "another version" in unfit(replace(site, code="older"))
    afar = replace(site, host="elsewhere")
    assert "MLFLOW_TRACKING_URI" in unfit(afar)
    assert unfit(replace(afar, workspace=Workspace(tmp_path, Server("http://127.0.0.1")))) is None


def test_a_scheduler_that_is_not_there(ratings, place, tmp_path, monkeypatch):
    monkeypatch.setattr("recbench.studies.workers.clusters._CONNECT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(recbench.InputError, match="No Dask scheduler answers"):
            recbench.sweep("exposure", scheduler=address, data=ratings, workspace=place.root)
