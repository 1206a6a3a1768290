"""Signals, a full disk and rivals, each in real processes."""

import json
import resource
import shutil
from collections import Counter
from functools import partial
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM

import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from support.films import write_films
from support.forks import Command, as_a_script, stop

TRAINING, PUBLISHING = "torch:Tensor.backward", "recbench.cache.stages:file_digest"
REPLYING = "recbench.backbones.response_cache:ResponseCache.store"


@pytest.fixture
def start(tmp_path):
    """Starts commands in the workspace `tmp_path / "own"`, and ends them with the test."""
    started = []

    def command(*words, prepare=None):
        flags = "--workspace", tmp_path / "own", "--json"
        started.append(Command(tmp_path, *words, *flags, prepare=prepare))
        return started[-1]

    yield command
    for each in started:
        each.process.kill()


@pytest.fixture
def _store(tmp_path, with_empty_store):
    with_empty_store(tmp_path / "own")


def client(tmp_path):
    return MlflowClient(f"sqlite:///{tmp_path}/own/mlruns/mlflow.db")


def statuses(tmp_path):
    own = f"tags.`recbench.workspace` = '{(tmp_path / 'own/mlruns/.id').read_text()}'"
    return Counter(run.info.status for run in client(tmp_path).search_runs(["1"], own))


def plain(ratings):
    return "eval", "--model", "item-rate", "--data", ratings, "--set", "bootstrap_draws=100"


def test_an_evaluation_stopped_in_every_stage_ends_as_if_it_had_not_been(start, main_run, tmp_path):
    """It also shows that the command equals the library, elsewhere and under another hash seed."""
    words = "eval", "--config", main_run.folder / "config.yaml"
    making_the_database = "alembic.runtime.migration:HeadMaintainer.update_to_step"
    assert start(*words, prepare=partial(stop, SIGKILL, making_the_database, 5)).wait() == -SIGKILL
    stops = [
        (SIGKILL, TRAINING, 5, "hash"),
        (SIGINT, TRAINING, 5, "tuning"),
        (SIGKILL, PUBLISHING, 1, "scores"),
        (SIGTERM, TRAINING, 3, "leak"),
        (SIGKILL, PUBLISHING, 1, "leak"),
        (SIGKILL, "recbench.results.base:Document.to_json"),
    ]
    resumed = 0
    for attempt, (number, *place) in enumerate(stops, 1):
        stopped = start(*words, prepare=partial(stop, number, *place))
        assert stopped.wait() == (-SIGKILL if number == SIGKILL else 130), stopped.errors
        assert "Traceback" not in stopped.errors
        running = 2 * (number == SIGKILL)
        assert statuses(tmp_path) == Counter(KILLED=2 * attempt - running, RUNNING=running)
        resumed += "resuming after step" in stopped.errors
    assert resumed >= 3
    assert not list(tmp_path.glob("own/results/*/*.*"))

    document = start(*words).document()
    saved = pd.read_parquet(document["predictions"])
    pd.testing.assert_frame_equal(saved, main_run.predictions, check_exact=True)
    assert document["results"] == main_run.to_dict()["results"]
    assert document["stages"][-1]["key"] == main_run.to_dict()["stages"][-1]["key"]
    assert statuses(tmp_path) == {"KILLED": 2 * len(stops), "FINISHED": 2}


@pytest.mark.usefixtures("_store")
@pytest.mark.parametrize("command", ["audit", "screen"])
def test_a_stopped_audit_or_screen_ends_as_if_it_had_not_been(
    start, neox, ratings, workspace, tmp_path, command
):
    if command == "audit":
        write_films(tmp_path / "films", count=60)
        options = {"audit.rows": 50, "audit.control_rows": 0, "audit.probes": ["user"]}
        flags, compared = {"data": tmp_path / "films"}, "replies"
    else:
        options = {"history.length": 2, "bootstrap_draws": 100}
        flags = {"model": "icl", "data": ratings, "after": 15, "false_positives": 0.2}
        flags["template"], compared = "raw", "screened_rows"
    words = [command, f"--backbone={neox}", *(f"--set={k}={v}" for k, v in options.items())]
    words += [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    assert start(*words, prepare=partial(stop, SIGKILL, REPLYING, 3)).wait() == -SIGKILL
    assert start(*words, prepare=partial(stop, SIGTERM, REPLYING, 2)).wait() == 130
    assert statuses(tmp_path) == {"KILLED": 2}

    ask = partial(getattr(recbench, command), backbone=neox, options=options, **flags)
    resumed, whole = (ask(workspace=place).to_dict() for place in (tmp_path / "own", workspace))
    tables = (pd.read_parquet(each[compared]) for each in (resumed, whole))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    for key in ("results", "detectors"):
        assert resumed.get(key) == whole.get(key)


@pytest.mark.usefixtures("_store")
def test_a_killed_sweep_keeps_its_finished_cells(start, ratings, run, tmp_path, monkeypatch):
    (study := tmp_path / "study.yaml").write_text("models: [item-rate, random]")
    logging = partial(stop, SIGKILL, "recbench.store.server:Store.add_files", 2)
    words = "sweep", study, "--workers", 0, "--data", ratings, "--set", "bootstrap_draws=200"
    assert start(*words, prepare=logging).wait() == -SIGKILL
    assert statuses(tmp_path) == {"FINISHED": 1, "RUNNING": 1}
    before = {file: file.read_bytes() for file in tmp_path.glob("own/results/*rate/result.json")}

    monkeypatch.setattr("recbench.reporting.api.build_report", lambda *_, **__: None)
    flags = {"data": ratings, "workspace": tmp_path / "own", "options": {"bootstrap_draws": 200}}
    first, second = recbench.sweep(study, workers=0, **flags).cells
    assert [first] == [json.loads(content) for content in before.values()]
    assert second["results"] == run("random").to_dict()["results"]
    assert statuses(tmp_path) == {"FINISHED": 3}


@pytest.mark.usefixtures("_store")
def test_sigterm_still_ends_a_script_but_marks_its_run(start, ratings, tmp_path):
    term = partial(stop, SIGTERM, PUBLISHING)
    script = partial(as_a_script, "item-rate", term, data=ratings, workspace=tmp_path / "own")
    assert start(prepare=script).wait() == -SIGTERM
    assert statuses(tmp_path) == {"KILLED": 1}


@pytest.mark.usefixtures("_store")
def test_a_live_run_and_its_stages_are_left_alone_and_a_dead_one_is_not(start, ratings, tmp_path):
    writing = "recbench.store.recorder:write"
    live = start(*plain(ratings), prepare=partial(stop, SIGSTOP, writing))
    process = psutil.Process(live.process.pid)
    while process.status() != psutil.STATUS_STOPPED:
        live.process.join(0.05)
    dead = start(*plain(ratings), "--seed", 1, prepare=partial(stop, SIGKILL, writing))
    assert (dead.wait(), statuses(tmp_path)) == (-SIGKILL, {"RUNNING": 2})

    words = ["cache", "--prune", "--json", "--workspace", str(tmp_path / "own")]
    pruned = json.loads(CliRunner().invoke(app, words).stdout)
    assert statuses(tmp_path) == {"RUNNING": 1, "KILLED": 1}
    process.send_signal(SIGCONT)
    used = {stage["key"][:32] for stage in live.document()["stages"]}
    assert {entry["path"][-32:] for entry in pruned["entries"]} == used
    assert len(pruned["removed"]) == len(used)
    assert statuses(tmp_path) == {"FINISHED": 1, "KILLED": 1}


def test_four_runs_started_together_in_an_empty_workspace(start, ratings, tmp_path):
    rivals = [start(*plain(ratings)) for _ in range(4)]
    documents = [each.document() for each in rivals]
    assert not [each.errors for each in rivals if "warn" in each.errors.lower()]
    assert [e.name for e in client(tmp_path).search_experiments()] == ["recbench", "Default"]
    assert statuses(tmp_path) == {"FINISHED": 4}
    assert len(list(tmp_path.glob("own/results/*/result.json"))) == 4
    stages = [stage for document in documents for stage in document["stages"]]
    built = [stage["key"] for stage in stages if not stage["reused"]]
    assert sorted(built) == sorted({stage["key"] for stage in stages})


def test_a_database_that_cannot_grow_is_explained_and_unharmed(
    start, ratings, run, main_run, workspace, tmp_path
):
    (tmp_path / "own/mlruns").mkdir(parents=True)
    shutil.copy(workspace / "mlruns/mlflow.db", tmp_path / "own/mlruns")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20_000, 20_000))
    full = start(*plain(ratings), prepare=limit)
    assert (full.wait(), "Traceback" in full.errors) == (1, False)
    assert "seems to be full" in full.errors
    run("item-rate", workspace=tmp_path / "own")
    assert statuses(tmp_path) == {"FINISHED": 1}
