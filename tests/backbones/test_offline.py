"""With the backbone downloaded, nothing touches the network."""

import json
import shutil

import pytest

from recbench.backbones.backbone import Backbone
from support.commands import python
from support.films import write_films

COMMIT = "c0ffee" * 6 + "c0de"
# A process of its own, since libraries decide on telemetry when they are imported. MLflow sends
# none where it sees a test or CI, so the environment is emptied first.
SCRIPT = """
import atexit, os, pathlib, re, sys, traceback

def refuse(event, arguments):
    if re.match(r"socket\\.(connect|send|getaddrinfo|gethostby|getnameinfo)", event):
        print(event, arguments, *traceback.format_stack(), flush=True)
        os._exit(0)

sys.addaudithook(refuse)
folder = pathlib.Path(sys.argv[1])
os.environ.clear()
os.environ.update(HOME=str(folder), HF_HUB_CACHE=str(folder / "hub"), OMP_NUM_THREADS="1")
atexit.register(print, "no attempt", end="")

import recbench

flags = {"data": folder / "films", "workspace": folder / "workspace"}
small = {"bootstrap_draws": 100, "sample": {"users": 10, "items": 60, "rows_per_user": 20}}
small["history.length"] = 1
leak = {"leak.training.epochs": 1, "cases": 1}
recbench.evaluate("tallrec", "mixed", backbone="our/toy", options=small | leak, **flags)
recbench.screen("icl", "our/toy", options=small, **flags)
asked = {"rows": 50, "control_rows": 0, "probes": ["user"], "examples": 1, "max_tokens": 2}
recbench.audit("our/toy", options={"audit": asked}, **flags)
(study := folder / "study.yaml").write_text("models: [icl]\\nbackbones: [our/toy]")
for dry_run in (True, False):
    outcome = recbench.sweep(study, dry_run=dry_run, workers=0, options=small, **flags)
assert outcome.cells
"""


@pytest.fixture
def snapshot(neox, tmp_path):
    """The toy backbone, laid out as a download from the hub is."""
    model = tmp_path / "hub/models--our--toy"
    (model / "refs").mkdir(parents=True)
    (model / "refs/main").write_text(COMMIT)
    return shutil.copytree(neox, model / "snapshots" / COMMIT)


def test_no_command_connects_or_looks_up_a_name(snapshot, tmp_path):
    write_films(tmp_path / "films", count=60)
    assert python(SCRIPT, tmp_path) == "no attempt"
    assert len(list(tmp_path.glob("workspace/results/*"))) == 5


def test_a_download_that_was_cut_short_is_not_taken_for_whole(snapshot, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    backbone = Backbone("our/toy", COMMIT, 64)
    assert backbone.is_downloaded
    assert not Backbone("our/toy", "0" * 40, 64).is_downloaded
    (snapshot / "model.safetensors").rename(snapshot / "first")
    index = {"weight_map": {"a": "first", "b": "second"}}
    (snapshot / "model.safetensors.index.json").write_text(json.dumps(index))
    assert not backbone.is_downloaded
    (snapshot / "second").touch()
    assert backbone.is_downloaded
    (snapshot / "tokenizer.json").unlink()
    assert not backbone.is_downloaded
