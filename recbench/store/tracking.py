# SHIM: use recbench.store.recorder.attach
from pathlib import Path

from recbench.results.logged import NOTE, RunData
from recbench.store import recorder
from recbench.store.workspace import Workspace


def attach(workspace: Workspace, run_id: str, files: list[Path], note: str) -> bool:
    return recorder.attach(workspace, run_id, files, RunData(tags={NOTE: note}))
