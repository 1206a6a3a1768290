"""Finding stored runs, audits and studies, and reading them back."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeAlias

import pandas as pd

from recbench.core.errors import InputError, account
from recbench.metrics.measure import stored_lists
from recbench.results import files
from recbench.results.audit import AuditResult
from recbench.results.evaluation import CaseStudies, EvalResult
from recbench.results.files import AUDIT, RESULT, STUDY
from recbench.results.study import StudyResult
from recbench.store.database import status_and_arm
from recbench.store.server import settle
from recbench.store.workspace import Workspace


class _Finished(Protocol):
    """What `evaluate`, `audit` or `sweep` returns."""

    @property
    def folder(self) -> Path: ...


Source: TypeAlias = str | Path | _Finished

RUN_ID = re.compile(r"[0-9a-f]{32}")
_ELSEWHERE = "Name the --workspace that has them."
_IDS = ["user_id", "item_id"]


class StoredRun:
    """Its `table` holds the predictions, with what else is stored about each row."""

    def __init__(self, folder: Path) -> None:
        def optional(name: str) -> pd.DataFrame | None:
            return pd.read_parquet(folder / name) if (folder / name).is_file() else None

        self.folder, self.result = folder, EvalResult.read(folder / RESULT)
        self.mitigated, self.lists = pd.DataFrame(), None
        try:
            self.table = pd.read_parquet(folder / files.PREDICTIONS)
            if (facts := optional(files.ROWS)) is not None:
                if not facts[_IDS].equals(self.table[_IDS]):
                    raise ValueError(f"{files.ROWS} has other rows than {files.PREDICTIONS}")
                self.table = self.table.join(facts.drop(columns=_IDS))
            if self.result.mitigations:
                self.mitigated = pd.read_parquet(folder / files.MITIGATIONS)
            is_long, catalogue = (folder / files.LONG_LISTS).is_file(), optional(files.CATALOGUE)
            if (listed := optional(files.LONG_LISTS if is_long else files.LISTS)) is not None:
                self.lists = stored_lists(listed, is_long, catalogue, self.result.results)
        except (OSError, ValueError, KeyError, TypeError) as error:
            fault = f"{folder} is missing or damaged ({account(error)}). {self.result.cure}"
            raise InputError(fault) from None
        cases = folder / files.CASES
        studied = CaseStudies.read(cases) if cases.exists() else CaseStudies(cases=[])
        self.cases, self.user_cases = studied.cases, studied.users


class Stored:
    """The `runs`, `audits` and `studies` that were named, in that order; else all, oldest first."""

    def __init__(self, sources: Sequence[Source], workspace: Workspace) -> None:
        settle(workspace)
        every = _folders_with(RESULT, workspace) + _folders_with(AUDIT, workspace)
        named = [_find(source, workspace) for source in sources] or sorted(every, key=written_at)
        if not named:
            raise InputError(f"{workspace.root} has no runs yet. {_ELSEWHERE}")
        self.studies = {at: StudyResult.read(at / STUDY) for at in named if (at / STUDY).is_file()}
        members = (self.studies[at].members(at) if at in self.studies else [at] for at in named)
        if not (folders := dict.fromkeys(folder for own in members for folder in own)):
            raise InputError("No cell of that study has finished, so there is nothing to report.")
        audited = (at for at in folders if os.path.lexists(at / AUDIT))
        self.audits = {at: AuditResult.read(at / AUDIT) for at in audited}
        self.runs = [StoredRun(at) for at in folders if at not in self.audits]


def find_mlflow_run(run_id: str, workspace: Workspace) -> tuple[Path, str]:
    """The folder of an evaluation's run, and its arm."""
    artifacts = workspace.artifacts / run_id / "artifacts"
    # A server, or an experiment made by others, keeps its files elsewhere. The results are here.
    is_elsewhere = workspace.server or not artifacts.is_dir()
    for folder in _folders_with(RESULT, workspace) if is_elsewhere else ():
        with suppress(InputError):
            for name, own in EvalResult.read(folder / RESULT).mlflow.items():
                if own == run_id:
                    return folder, name
    status, arm = status_and_arm(workspace.database, run_id)
    if status is None:
        raise InputError(
            f"{workspace.root} has no MLflow run {run_id}. Name the --workspace that holds it."
        )
    if status != "FINISHED" or arm not in ("clean", "dirty") or not artifacts.is_dir():
        raise InputError(
            f"The MLflow run {run_id} ({status.lower()}) has no predictions. Name a finished "
            "clean or dirty run."
        )
    return artifacts, str(arm)


def written_at(folder: Path) -> float:
    """When the folder's result was written."""
    return max((folder / name).stat().st_mtime for name in _documents(folder))


def _folders_with(document: str, workspace: Workspace) -> list[Path]:
    return [file.parent for file in workspace.results.glob(f"*/{document}")]


def _documents(folder: Path) -> list[str]:
    return [name for name in (RESULT, AUDIT, STUDY) if os.path.lexists(folder / name)]


def _find(source: Source, workspace: Workspace) -> Path:
    place = getattr(source, "folder", source)
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"A report takes runs and studies, not a {type(source).__name__}.")
    name = os.fspath(place)
    path = Path(name).expanduser().resolve()
    if _documents(folder := path.parent if path.name in (RESULT, AUDIT, STUDY) else path):
        return folder
    studies = {at: StudyResult.read(at / STUDY) for at in _folders_with(STUDY, workspace)}
    names = {name, path.stem} if path.suffix in (".yaml", ".yml") else {name}
    if own := [at for at, study in studies.items() if {study.name, study.mlflow_run} & names]:
        return max(own, key=written_at)
    if RUN_ID.fullmatch(name):
        for folder in _folders_with(AUDIT, workspace):
            with suppress(InputError):
                if AuditResult.read(folder / AUDIT).mlflow_run == name:
                    return folder
        return find_mlflow_run(name, workspace)[0]
    known = ", ".join(sorted({study.name for study in studies.values()})) or "none"
    raise InputError(
        f"{name} is no result folder, MLflow run id or study that has run in {workspace.root}. "
        f"Its studies: {known}."
    )
