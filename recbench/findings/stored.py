"""Finding stored runs and studies, and reading them back."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recbench.errors import InputError
from recbench.outside.sides import RUN_ID, find_mlflow_run, require_known_format
from recbench.outside.stand_in import OUTSIDE
from recbench.runs.outcome import CASES, MITIGATIONS, PREDICTIONS, RESULT, ROWS, Evaluation
from recbench.runs.workspace import Workspace

Source: TypeAlias = str | Path | Evaluation

STUDY = "study.json"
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


def read_sources(
    sources: Sequence[Source], workspace: Workspace
) -> tuple[list[StoredRun], list[StoredStudy]]:
    """With no sources, every run of the workspace, oldest first."""
    results = sorted(workspace.results.glob(f"*/{RESULT}"), key=lambda file: file.stat().st_mtime)
    if not (sources or results):
        raise InputError(f"{workspace.root} has no runs yet. Name the --workspace that has them.")
    named = [_find(source, workspace) for source in sources] or [file.parent for file in results]
    studies, folders = [], []
    for folder in dict.fromkeys(named):
        if not (folder / STUDY).is_file():
            folders.append(folder)
            continue
        studies.append(study := StoredStudy(folder, _read_document(folder / STUDY, _STUDY_KEYS)))
        # A study lies in its workspace's results, and names its cells from that workspace.
        folders += [folder.parents[1] / cell for cell in study.document["cells"]]
    if not folders:
        raise InputError("No cell of that study has finished, so there is nothing to report.")
    return [_read_run(folder) for folder in dict.fromkeys(folders)], studies


def _find(source: Source, workspace: Workspace) -> Path:
    if not isinstance(source, str | os.PathLike | Evaluation):
        raise InputError(f"A report takes runs and studies, not a {type(source).__name__}.")
    name = os.fspath(source.folder if isinstance(source, Evaluation) else source)
    path = Path(name).expanduser().resolve()
    folder = path.parent if path.name in (RESULT, STUDY) else path
    if any(os.path.lexists(folder / file) for file in (RESULT, STUDY)):
        return folder
    files = workspace.results.glob(f"*/{STUDY}")
    studies = {file.parent: _read_document(file, _STUDY_KEYS) for file in files}
    names = (name, path.stem) if path.suffix in (".yaml", ".yml") else (name,)
    own = [at for at, study in studies.items() if {study["name"], study["mlflow_run"]} & {*names}]
    if own:
        return max(own, key=lambda at: (at / STUDY).stat().st_mtime)
    if RUN_ID.fullmatch(name):
        return find_mlflow_run(name, workspace)[0]
    known = ", ".join(sorted({study["name"] for study in studies.values()})) or "none"
    raise InputError(
        f"{name} is no result folder, MLflow run id or study that has run in {workspace.root}. "
        f"Its studies: {known}."
    )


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
