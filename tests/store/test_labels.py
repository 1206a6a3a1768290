"""Names, tags and experiments, and the headline that every run has."""

import json
import socket
import tarfile
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from recbench.diagnosis import machine
from recbench.store import ports
from recbench.store.server import settle
from recbench.store.ui import add_headlines, landing_urls
from recbench.store.workspace import Workspace
from support.reports import skip_figures

ODD = 'it\'s "é" `b` & #1 %41'
LABELS = {"run_name": ODD, "tags": {"paper/draft": ODD, "try": "2"}, "experiment": ODD}


def client(root):
    return MlflowClient(Workspace(root).database_uri)


def runs_in(root, experiment):
    own = client(root)
    return own.search_runs([own.get_experiment_by_name(experiment).experiment_id])


@pytest.mark.parametrize("ask", ["evaluate", "audit", "screen", "sweep", "score"])
def test_every_command_checks_its_labels_first(ask, tmp_path):
    given = ["absent"] * (1 + (ask == "score"))
    with pytest.raises(recbench.InputError, match="sets the tag 'arm' itself"):
        getattr(recbench, ask)(*given, tags={"arm": "x"}, workspace=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tag", "paper"], "takes key=value"),
        (["--tag", "paper="], "tag 'paper' is empty"),
        (["--tag", "=x"], "key is empty"),
        (["--tag", "a=1", "--tag", "a=2"], "'a' is given twice"),
        (["--tag", "a'b=1"], "takes no tag"),
        (["--tag", "a/../b=1"], "takes no tag"),
        (["--tag", "mlflow.runName=1"], "itself"),
        (["--tag", "study_0123abcd=1"], "itself"),
        (["--tag", "a=" + "x" * 5001], "may have 5,000"),
        (["--run-name", " "], "--run-name is empty"),
        (["--run-name", "a\nb"], "control character"),
        (["--experiment", "x" * 181], "may have 180"),
        (["--experiment", "Default"], "MLflow's own"),
    ],
)
def test_a_bad_label_is_explained(words, message):
    with pytest.raises(recbench.InputError, match=message):
        CliRunner().invoke(app, ["eval", "--model=mf", *words], catch_exceptions=False)


def test_labels_reach_the_runs_and_the_result_and_outlast_a_move(run, with_empty_store, tmp_path):
    root = with_empty_store(tmp_path / "first")
    labelled = run("item-rate", "in-domain", workspace=root, **LABELS)
    stored = json.loads((labelled.folder / "result.json").read_bytes())
    assert stored.items() >= LABELS.items()
    assert client(root).get_experiment_by_name("recbench") is None
    logged = runs_in(root, ODD)
    assert [each.info.run_name for each in logged] == [f"dirty {ODD}", f"clean {ODD}"]
    assert all(each.data.tags.items() >= LABELS["tags"].items() for each in logged)

    plain = run("item-rate", "in-domain", workspace=root).to_dict()
    assert (plain["results"], plain.keys() & LABELS) == (stored["results"], set())
    assert all(stage["reused"] for stage in plain["stages"])

    clean, dirty = stored["mlflow"].values()
    client(root).update_run(clean, "RUNNING")
    moved = Workspace(root.rename(tmp_path / "moved"))
    settle(moved)
    dead = client(moved.root).get_run(clean).info
    assert dead.status == "KILLED"
    assert dead.artifact_uri.startswith(moved.artifacts.as_uri())
    compared = recbench.compare(plain["mlflow"]["clean"], dirty, workspace=moved.root)
    assert compared.results["delta"][0] == pytest.approx(stored["results"][0]["delta"])
    assert list(landing_urls(moved, 5000)) == ["recbench", ODD]
    assert machine.store(moved).endswith("holds 4 runs")


def test_a_relabelled_study_runs_nothing(ratings, with_empty_store, tmp_path, monkeypatch):
    skip_figures(monkeypatch)
    (study := with_empty_store(tmp_path) / "study.yaml").write_text("models: [item-rate]")
    flags = {"data": ratings, "options": {"bootstrap_draws": 100}, "workers": 0}
    sweep = partial(recbench.sweep, study, workspace=tmp_path, **flags)
    sweep(shard="1/1")
    monkeypatch.setattr("recbench.studies.running.run", lambda *_: pytest.fail("A cell ran."))

    def labels(experiment):
        return {
            each.info.run_name: {k: v for k, v in each.data.tags.items() if k in LABELS["tags"]}
            for each in runs_in(tmp_path, experiment)
        }

    first = sweep(**LABELS)
    assert json.loads((first.folder / "study.json").read_bytes()).items() >= LABELS.items()
    assert not first.cells[0].keys() & LABELS
    assert labels(ODD) == {ODD: LABELS["tags"], "clean item-rate": LABELS["tags"]}
    artifacts = client(tmp_path).list_artifacts(first.to_dict()["mlflow_run"])
    assert "report.html" in {file.path for file in artifacts}

    assert sweep(experiment=ODD, tags={"try": 3}).cells == first.cells
    relabelled = {"study study": {"try": "3"}, "clean item-rate": {"try": "3"}}
    assert labels(ODD) == relabelled

    assert sweep().folder == first.folder
    assert labels("recbench") == {"study study": {}, "clean item-rate": {}}
    assert labels(ODD) == relabelled
    assert sweep(experiment=ODD).cells == first.cells


def test_the_runs_of_the_first_release_get_their_headlines(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    before = {each.info.run_id: each.data for each in runs_in(tmp_path, "recbench")}
    add_headlines(place := Workspace(tmp_path))
    assert "viewStateShareKey=recbench" in landing_urls(place, 5000)["recbench"]

    kinds = set()
    for each in runs_in(tmp_path, "recbench"):
        now, old, tags = each.data.metrics, before[each.info.run_id].metrics, each.data.tags
        assert now.items() >= old.items()
        if tags["arm"] in ("study", "trial"):
            continue
        metric, *asked = tags["metric"].replace("@", "_at_").split()
        score, delta = f"{metric}_all", f"delta/{metric}_all"
        if tags["arm"] == "audit":
            score, delta = (f"{figure}/{'_'.join(asked)}" for figure in ("coverage", "excess"))
        assert min(now) == f"Headline/{metric}"
        assert (now[min(now)], now.get(f"{min(now)}_delta")) == (old[score], old.get(delta))
        rounded = [now["Score"], now.get("Score delta")]
        assert rounded == pytest.approx([old[score], old.get(delta)], abs=5e-5)
        kinds.add((tags["arm"], metric))
    assert kinds >= {("clean", "auc"), ("dirty", "ndcg_at_10"), ("audit", "coverage")}
    assert ("screen", "auc") in kinds


def test_links_keep_the_last_port_unless_it_is_taken(tmp_path):
    (place := Workspace(tmp_path)).create()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        last = taken.getsockname()[1]
        (place.mlruns / f".mlflow.db.port-{last}").touch()
        assert 5000 <= urlsplit(ports.home_of(place)).port < 5100
    assert ports.home_of(place) == f"http://127.0.0.1:{last}"
    assert ports.served_ports(place) == []
