"""Sweeps on real Dask workers, each a process of its own on loopback."""

import json
import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client
from mlflow import MlflowClient

from support.commands import RECBENCH, hear_ctrl_c
from support.forks import Command, as_dask

# The first fit that finds the file `hold` takes it, writes its process's id, and waits.
PLUGIN = """
import contextlib, os, pathlib, time
import recbench

HERE = pathlib.Path(__file__).parent

@recbench.register("model", "slow")
class Slow(recbench.Model):
    class Options(recbench.Options):
        fails: bool = False

    def fit(self, train, valid):
        print("a plugin's chatter")
        if self.options.fails:
            raise recbench.RunError("It was told to fail.")
        with contextlib.suppress(FileNotFoundError):
            (HERE / "hold").rename(HERE / "taken")
            (HERE / "taken").write_text(str(os.getpid()))
            (HERE / "taken").rename(HERE / "pid")
            time.sleep(600)

    def score(self, rows):
        return rows["item_id"].astype(int)
"""
SMALL = {"bootstrap_draws": 100, "history.length": 2, "threads": 1, "leak.training.epochs": 1}
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def plugins(tmp_path):
    (tmp_path / "slow.py").write_text(PLUGIN)
    (tmp_path / "hold").touch()
    return tmp_path


@pytest.fixture
def start(tmp_path):
    """Starts commands, and ends them with the test."""
    with ExitStack() as stack:

        def started(*words, prepare=None):
            command = Command(tmp_path, *words, prepare=prepare)
            stack.callback(command.process.kill)
            return command

        yield started


@pytest.fixture
def scheduler(start, tmp_path):
    dask, file = partial(start, prepare=as_dask), tmp_path / "scheduler.json"
    command = dask("scheduler", *PRIVATE, "--port", 0, "--scheduler-file", file)
    address = json.loads(wait_for(file, command.process.is_alive))["address"]
    for threads in (1, 2):
        dask("worker", address, *PRIVATE, "--no-nanny", "--nthreads", threads)
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=600)
    return address


@pytest.fixture
def flags(plugins, ratings, with_empty_store):
    workspace = with_empty_store(plugins / "workspace")
    return "--workspace", workspace, "--plugins", plugins, "--data", ratings, "--json"


def wait_for(file, is_alive):
    deadline = time.monotonic() + 600
    while not (file.exists() and file.read_text()):
        assert is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return file.read_text()


def interrupt(words, folder):
    """Ctrl-C in a fit. The driver is no fork, since a fork ends without Python's exit handlers."""
    command = [*RECBENCH, *map(str, words)]
    terminal = {"start_new_session": True, "preexec_fn": hear_ctrl_c, "text": True}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **terminal) as driver,
    ):
        try:
            worker = int(wait_for(folder / "pid", lambda: driver.poll() is None))
            # A terminal signals the whole group.
            os.killpg(driver.pid, signal.SIGINT)
            output = driver.communicate(timeout=300)[0]
        finally:
            driver.kill()
    return worker, driver.returncode, output, (folder / "log").read_text()


def statuses(folder):
    uri = f"sqlite:///{folder}/workspace/mlruns/mlflow.db"
    runs = MlflowClient(uri, uri).search_runs(["1"])
    return Counter((run.data.tags["arm"], run.info.status) for run in runs)


def figures(document):
    predictions = pd.read_parquet(document["predictions"]).to_dict("list")
    return predictions, document["results"], document["exposure_effects"], document["settings"]


def test_two_workers_equal_eval_although_one_is_killed(scheduler, start, plugins, flags, neox, run):
    design = {
        "models": ["icl", "tallrec", "slow"],
        "leaks": ["in-domain"],
        "backbones": [str(neox)],
        "settings": SMALL | {"cases": 0},
        "also": [{"models": ["icl"], "seeds": [1]}],
    }
    (study := plugins / "study.yaml").write_text(json.dumps(design))
    driver = start("sweep", study, "--scheduler", scheduler, *flags)
    os.kill(int(wait_for(plugins / "pid", driver.process.is_alive)), signal.SIGKILL)
    document, log = driver.document(), driver.errors

    assert len({line.split()[-1] for line in log.splitlines() if "started on" in line}) == 2
    assert statuses(plugins) == {
        ("clean", "FINISHED"): 4,
        ("dirty", "FINISHED"): 4,
        ("study", "FINISHED"): 1,
    }
    leaks = [s for cell in document["cells"] for s in cell["stages"] if s["name"] == "leak"]
    assert sorted(stage["reused"] for stage in leaks) == [False, False, True]
    assert Path(document["report"]).is_file()
    cells = [("icl", 0), ("tallrec", 0), ("slow", 0), ("icl", 1)]
    for cell, (model, seed) in zip(document["cells"], cells, strict=True):
        given = {"seed": seed, "plugins": plugins, "device": None}
        given |= {"backbone": None} if model == "slow" else {}
        alone = run(model, "in-domain", design["settings"], **given)
        assert figures(cell) == figures(alone.to_dict())


def test_ctrl_c_ends_local_workers_and_the_same_command_goes_on(start, plugins, flags):
    design = {"models": ["slow", {"name": "slow", "fails": True}], "leaks": "none"}
    (study := plugins / "study.yaml").write_text(json.dumps(design | {"settings": SMALL}))
    words = "sweep", study, "--workers", 1, *flags
    worker, status, output, log = interrupt(words, plugins)
    assert (status, output) == (130, ""), log
    assert log.endswith("Interrupted. The same command goes on from the last checkpoint.\n")
    assert "Traceback" not in log
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
    assert statuses(plugins) == {("clean", "KILLED"): 1, ("dirty", "KILLED"): 1}

    driver = start(*words)
    document, log = driver.document(status=1), driver.errors
    assert [cell["model"] for cell in document["cells"]] == ["slow"]
    assert [each["label"] for each in document["failed"]] == [
        "slow, none, model.fails=True, seed 0"
    ]
    assert Path(document["report"]).is_file()
    assert "[1/2] slow, none, seed 0: done in" in log
    assert "a plugin's chatter" in log
    assert {status for _, status in statuses(plugins)} == {"FINISHED", "FAILED"}
    assert statuses(plugins).total() == 1 + 2 * 2
