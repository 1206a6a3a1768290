import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import recbench
from recbench.cli.commands import COMMANDS, load_command
from recbench.core.quiet import keep_private
from recbench.store import database
from support import backbones
from support.memos import remember_lookups
from support.ratings import generate, write_ratings
from support.reports import skip_figures

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
SLOWEST = ("test_sweep_workers", "test_evaluate", "test_interruptions", "test_contract")

for name in [name for name in os.environ if name.startswith(("RECBENCH_", "MLFLOW_"))]:
    del os.environ[name]
keep_private()


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no core waits for the other at the end."""
    items.sort(key=lambda item: (item.path.stem not in SLOWEST, item.path))


@pytest.fixture(scope="session", autouse=True)
def _commands_loaded():
    """One that a test loaded first would keep the functions that the test had patched."""
    for name in COMMANDS:
        load_command(name)


@pytest.fixture(scope="session", autouse=True)
def _own_data_cache(tmp_path_factory):
    os.environ["RECBENCH_DATA"] = str(tmp_path_factory.mktemp("data-cache"))


@pytest.fixture(scope="session", autouse=True)
def _remembered_lookups():
    with pytest.MonkeyPatch.context() as patch:
        remember_lookups(patch)
        yield


@pytest.fixture(scope="session")
def neox(tmp_path_factory):
    """Rotary positions and byte-level BPE, like the default backbone."""
    return backbones.save("gpt_neox", tmp_path_factory.mktemp("neox"))


@pytest.fixture(scope="session", params=["gpt2", "llama", "gpt_neox"])
def any_backbone(request, tmp_path_factory):
    """Absolute positions with byte-level BPE, rotary with SentencePiece, rotary with BPE."""
    return backbones.save(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="session")
def ratings(tmp_path_factory):
    return write_ratings(tmp_path_factory.mktemp("ratings"))


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """Shared, since creating an MLflow store takes seconds."""
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="session")
def with_empty_store(tmp_path_factory):
    """Makes a folder a workspace whose MLflow database is the copy of a new one."""
    database.create(new := tmp_path_factory.mktemp("store") / "mlflow.db")

    def furnish(folder):
        (folder / "mlruns").mkdir(parents=True)
        shutil.copy(new, folder / "mlruns")
        return folder

    return furnish


@pytest.fixture(scope="session")
def lasting_stages():
    return set()


@pytest.fixture(scope="module", autouse=True)
def _forget_the_modules_stages(workspace, lasting_stages):
    """What a test finds cached must not depend on which other files its worker ran before."""
    yield
    for folder in workspace.glob(".recbench/stages/*/*/"):
        if folder not in lasting_stages:
            shutil.rmtree(folder)


@pytest.fixture(scope="session")
def run(workspace, ratings, neox):
    """`recbench.evaluate` at toy size. A figure would double the cost, so it must be asked for."""

    def evaluate(model, leak=None, options=None, draws=False, **arguments):
        small = {"bootstrap_draws": 200, "history.length": 2}
        if leak:
            small["leak.training.epochs"] = 1
        if model == "binllm":
            small["model.hash.training.epochs"] = 20
        defaults = {"data": ratings, "backbone": neox, "workspace": workspace, "device": "cpu"}
        options = small | (options or {})
        with pytest.MonkeyPatch.context() as patch:
            if not draws:
                skip_figures(patch)
            return recbench.evaluate(
                model, leak, options=options, progress=False, **defaults | arguments
            )

    return evaluate


@pytest.fixture(scope="session")
def small_run(run, tmp_path_factory):
    """`run` on a quarter of the users and with no case studies, for what holds at any size."""
    few = write_ratings(tmp_path_factory.mktemp("few-ratings"), generate(users=6))

    def evaluate(model, leak=None, options=None, **arguments):
        return run(model, leak, {"cases": 0} | (options or {}), **{"data": few} | arguments)

    return evaluate


@pytest.fixture(scope="session")
def main_run(run, lasting_stages):
    evaluation = run("binllm", "mixed", draws=True)
    lasting_stages.update(stage.folder for stage in evaluation._stages)
    return evaluation


@pytest.fixture(scope="session")
def mlflow_client(workspace, main_run):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the publishers' files, which may not be shipped, in ../shared/data")
    return SHARED_DATA
