"""Finding stored runs, audits and studies, and reading them back."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd

from recbench.core.errors import InputError
from recbench.experiment.outcome import CASES, MITIGATIONS, PREDICTIONS, RESULT, ROWS
from recbench.interop.sides import RUN_ID, find_mlflow_run, require_known_format
from recbench.interop.stand_in import OUTSIDE
from recbench.store.server import settle
from recbench.store.workspace import Workspace


class _Finished(Protocol):
    """What `evaluate`, `audit` or `sweep` returns."""

    @property
    def folder(self) -> Path: ...


Source: TypeAlias = str | Path | _Finished

STUDY, AUDIT = "study.json", "audit.json"
_AUDIT_KEYS = ("settings", "seed", "fingerprint", "backbone", "results", "tiers", "detectors")
_RUN_KEYS = ("settings", "seed", "fingerprint", "protocol", "channel", "backbone", "notes")
_STUDY_KEYS = ("name", "title", "about", "command", "cells", "failed", "mlflow_run", "finished")


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    document: dict[str, Any]
    table: pd.DataFrame
    """The predictions, with what else is stored about each row."""
    mitigated: pd.DataFrame
    cases: list[dict[str, Any]]
    finished: float
    """When its result was written."""

    @property
    def is_outside(self) -> bool:
        return bool(self.document["settings"]["model"]["name"].partition("-")[0] == OUTSIDE)


@dataclass(frozen=True)
class StoredStudy:
    folder: Path
    document: dict[str, Any]

    def members(self, kind: str) -> list[Path]:
        """Its `cells` or `audits`. It names them from its workspace, two folders up."""
        return [self.folder.parents[1] / name for name in self.document.get(kind, ())]


@dataclass(frozen=True)
class StoredAudit:
    folder: Path
    document: dict[str, Any]
    finished: float


@dataclass(frozen=True)
class Stored:
    runs: list[StoredRun]
    audits: list[StoredAudit]
    studies: list[StoredStudy]


def read_sources(sources: Sequence[Source], workspace: Workspace) -> Stored:
    """With no sources, every run and audit of the workspace, oldest first."""
    settle(workspace)
    every = (file for name in (RESULT, AUDIT) for file in workspace.results.glob(f"*/{name}"))
    results = sorted(every, key=lambda file: file.stat().st_mtime)
    if not (sources or results):
        raise InputError(f"{workspace.root} has no runs yet. Name the --workspace that has them.")
    named = [_find(source, workspace) for source in sources] or [file.parent for file in results]
    studies, runs, audits = [], [], []
    for folder in dict.fromkeys(named):
        if (folder / STUDY).is_file():
            study = StoredStudy(folder, _read_document(folder / STUDY, _STUDY_KEYS))
            studies.append(study)
            runs += study.members("cells")
            audits += study.members("audits")
        else:
            (audits if os.path.lexists(folder / AUDIT) else runs).append(folder)
    if not (runs or audits):
        raise InputError("No cell of that study has finished, so there is nothing to report.")
    return Stored(
        [_read_run(folder) for folder in dict.fromkeys(runs)],
        [_read_audit(folder) for folder in dict.fromkeys(audits)],
        studies,
    )


def relocated(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A result's document names its own files, and its workspace may have moved since."""
    named = [key for key in ("predictions", "replies", "report") if key in document]
    moved: dict[str, str] = {key: str(folder / Path(document[key]).name) for key in named}
    if "command" in document and "report" in document:
        old = str(Path(document["report"]).with_name("config.yaml"))
        new = str(folder / "config.yaml")
        moved["command"] = document["command"].replace(shlex.quote(old), shlex.quote(new))
    return document | moved


def _find(source: Source, workspace: Workspace) -> Path:
    place = getattr(source, "folder", source)
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"A report takes runs and studies, not a {type(source).__name__}.")
    name = os.fspath(place)
    path = Path(name).expanduser().resolve()
    folder = path.parent if path.name in (RESULT, AUDIT, STUDY) else path
    if any(os.path.lexists(folder / file) for file in (RESULT, AUDIT, STUDY)):
        return folder
    files = workspace.results.glob(f"*/{STUDY}")
    studies = {file.parent: _read_document(file, _STUDY_KEYS) for file in files}
    names = (name, path.stem) if path.suffix in (".yaml", ".yml") else (name,)
    own = [at for at, study in studies.items() if {study["name"], study["mlflow_run"]} & {*names}]
    if own:
        return max(own, key=lambda at: (at / STUDY).stat().st_mtime)
    if RUN_ID.fullmatch(name):
        return _audit_of_run(name, workspace) or find_mlflow_run(name, workspace)[0]
    known = ", ".join(sorted({study["name"] for study in studies.values()})) or "none"
    raise InputError(
        f"{name} is no result folder, MLflow run id or study that has run in {workspace.root}. "
        f"Its studies: {known}."
    )


def _audit_of_run(run_id: str, workspace: Workspace) -> Path | None:
    for file in workspace.results.glob(f"*/{AUDIT}"):
        with suppress(InputError):
            if _read_document(file, ["mlflow_run"])["mlflow_run"] == run_id:
                return file.parent
    return None


def _read_audit(folder: Path) -> StoredAudit:
    document = relocated(_read_document(folder / AUDIT, _AUDIT_KEYS), folder)
    return StoredAudit(folder, document, (folder / AUDIT).stat().st_mtime)


def _read_run(folder: Path) -> StoredRun:
    document = _read_document(folder / RESULT, _RUN_KEYS)
    with _reading(folder):
        table = pd.read_parquet(folder / PREDICTIONS)
        if (folder / ROWS).is_file():
            facts = pd.read_parquet(folder / ROWS)
            if not facts[["user_id", "item_id"]].equals(table[["user_id", "item_id"]]):
                raise ValueError(f"{ROWS} has other rows than {PREDICTIONS}")
            table = table.join(facts.drop(columns=["user_id", "item_id"]))
        is_guarded = document.get("mitigations")
        mitigated = pd.read_parquet(folder / MITIGATIONS) if is_guarded else pd.DataFrame()
    cases = _read_document(folder / CASES, ["cases"])["cases"] if (folder / CASES).exists() else []
    return StoredRun(folder, document, table, mitigated, cases, (folder / RESULT).stat().st_mtime)


def _read_document(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    with _reading(path):
        document = dict(json.loads(path.read_bytes()))
        require_known_format(path, document["format"])
        return document | {key: document[key] for key in keys}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged ({type(error).__name__}: {error}). Delete its folder, "
            "and run the command that made it again."
        ) from None
