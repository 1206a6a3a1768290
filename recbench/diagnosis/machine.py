"""Checks of the machine. Each says what it has found, or raises. None writes anything."""

import os
import platform
import shutil
import sqlite3
from contextlib import closing
from importlib import metadata
from pathlib import Path

from recbench.core.errors import InputError
from recbench.settings import Settings
from recbench.store import database
from recbench.store.connection import connect, require_active
from recbench.store.workspace import EXPERIMENT, Workspace

_SHOWN = ("recbench", "torch", "transformers", "peft", "lightning", "mlflow")
_LEAST_FREE_BYTES = 10**9


def versions() -> str:
    from packaging.requirements import Requirement

    faults = []
    for wanted in map(Requirement, metadata.requires("recbench") or ()):
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            continue
        found = _version(wanted.name)
        if not (found and wanted.specifier.contains(found, prereleases=True)):
            faults.append(f"{wanted} is needed, and {found or 'none'} is installed.")
    installed = (f"{name} {found}" for name in _SHOWN if (found := _version(name)))
    listed = ", ".join([f"Python {platform.python_version()}", *installed])
    if faults:
        raise InputError(f"{' '.join(faults)} ({listed})")
    return listed


def devices(settings: Settings) -> str:
    import torch

    from recbench.backbones.hardware import check_devices
    from recbench.training.devices import choose_device

    chosen = choose_device(settings.device, settings.threads)
    check_devices(settings.backbone, chosen.name)
    # A build without kernels for this GPU sees it, and fails only here.
    torch.ones(2, device=chosen.name).sum().item()
    found = [chosen.description, f"{main_memory() / 1e9:.1f} GB of main memory"]
    if chosen.name != "cpu":
        gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        sizes = ", ".join(f"{gpu.total_memory / 1e9:.1f}" for gpu in gpus)
        found.append(f"CUDA {torch.version.cuda} with GPUs of {sizes} GB")
    return "; ".join(found)


def main_memory() -> int:
    # It knows the limits of a container and of the shell, too.
    from distributed.system import memory_limit

    return int(memory_limit())


def disk(workspace: str | Path | None) -> str:
    from huggingface_hub.constants import HF_HUB_CACHE

    root = Workspace.at(workspace).root
    place = _nearest(root)
    if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write to {place}. Name another --workspace.")
    free, for_models = (shutil.disk_usage(_nearest(Path(own))).free for own in (root, HF_HUB_CACHE))
    found = f"{free / 1e9:,.1f} GB free in {root}"
    if free < _LEAST_FREE_BYTES:
        raise InputError(f"Only {found}. Free some space, or name another --workspace.")
    return f"{found}; {for_models / 1e9:,.1f} GB for backbones in {HF_HUB_CACHE}"


def store(workspace: Workspace) -> str:
    if not workspace.uses_sqlite:
        require_active(connect(workspace)[1], workspace)
        return f"{workspace.store_name} answers"
    if not database.exists(file := workspace.database):
        return f"none yet; the first run makes {file}"
    # MLflow's client may write on opening, which a compute node must not do over a network disk.
    query = """SELECT (SELECT lifecycle_stage FROM experiments WHERE name = ?),
               (SELECT count(*) FROM tags WHERE key = ?)"""
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as opened:
            stage, runs = opened.execute(query, [EXPERIMENT, database.OWNER]).fetchone()
    except sqlite3.Error as error:
        cure = "If it is damaged, move it away; results/ holds every result."
        raise InputError(f"Cannot read {file}: {error}. {cure}") from None
    if stage not in (None, "active"):
        raise InputError(f"The MLflow experiment '{EXPERIMENT}' in {file} was deleted.")
    if not os.access(file, os.W_OK):
        raise InputError(f"Cannot write to {file}. Name another --workspace.")
    return f"{file} holds {runs:,} runs"


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())
