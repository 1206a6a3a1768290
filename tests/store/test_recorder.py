import shutil

import pandas as pd
import pytest
from mlflow import MlflowClient

from recbench.results.base import Document
from recbench.results.logged import RunData
from recbench.store.recorder import Recorder, attach
from recbench.store.server import logged_files
from recbench.store.workspace import Workspace


class Third(Document):
    format: int = 3


@pytest.fixture
def place(tmp_path, workspace, main_run):
    """With a copy of a database, since making one takes seconds."""
    (tmp_path / "mlruns").mkdir()
    shutil.copy(workspace / "mlruns/mlflow.db", tmp_path / "mlruns")
    return Workspace.at(tmp_path)


def record(place, cell=None, fault=None):
    with Recorder.start(place, Third, cell) as recorder:
        opening = RunData({"size": 8, "unset": None}, tags={"pair": recorder.name})
        run_id, folder = recorder.open("own", opening), recorder.folder("a:b", None)
        if fault:
            raise fault
        table = pd.DataFrame({"title": ["=1+1"]})
        recorder.publish(folder, {"own.json": Third(), "own.csv": table, "absent.txt": None})
        figures = {"hr@10": 0.0, "undefined": None, "loss": [(1, 0.5), (2, 0.25)]}
        recorder.finish({run_id: RunData(metrics=figures)})
    return run_id, folder


def test_a_result_is_published_and_logged_and_can_be_added_to(place):
    run_id, folder = record(place, "cell")
    assert folder == place.results / "cell-a-b"
    assert logged_files(place, [run_id]) == {"own.json", "own.csv"}
    assert (folder / "own.csv").read_text(encoding="utf-8-sig") == "title\n'=1+1\n"
    client = MlflowClient(place.database_uri)
    data = client.get_run(run_id).data
    assert (data.params, data.metrics) == ({"size": "8"}, {"hr_at_10": 0, "loss": 0.25})
    assert data.tags["recbench.format"] == "3"

    assert attach(place, run_id, [], RunData(metrics={"hr@10": 0.0, "new": 1.0}))
    points = [len(client.get_metric_history(run_id, name)) for name in ("hr_at_10", "loss", "new")]
    assert points == [1, 2, 1]

    again, _ = record(place, "cell")
    assert (logged_files(place, [run_id]), logged_files(place, [again, "0" * 32])) == (set(), set())


def test_a_run_that_loses_the_race_for_a_new_data_set_still_names_it(place, monkeypatch):
    def lose(*_):
        monkeypatch.undo()
        raise RuntimeError("UNIQUE constraint failed")

    monkeypatch.setattr(MlflowClient, "log_inputs", lose)
    with Recorder.start(place, Third) as recorder:
        run_id = recorder.open("own", RunData(), ("films", "0123456789"))
    [used] = MlflowClient(place.database_uri).get_run(run_id).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("films", "01234567")


@pytest.mark.parametrize(
    ("fault", "status", "error"),
    [(ValueError("the cause"), "FAILED", "the cause"), (KeyboardInterrupt(), "KILLED", None)],
)
def test_an_open_run_is_marked_by_what_ended_it(place, fault, status, error):
    with pytest.raises(type(fault)):
        record(place, fault=fault)
    [run] = MlflowClient(place.database_uri).search_runs(["1"], max_results=1)
    assert (run.info.status, run.data.tags.get("error")) == (status, error)
    assert list(place.results.iterdir()) == []
