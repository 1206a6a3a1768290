"""Finding a workspace's result folders, by whatever a person calls them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, TypeAlias

from recbench.core.errors import InputError
from recbench.results.audit import AuditResult
from recbench.results.base import Document
from recbench.results.evaluation import EvalResult
from recbench.results.files import AUDIT, FINDINGS, REPORT, RESULT, SCREENING, STUDY
from recbench.results.screen import ScreenResult
from recbench.results.study import ReportResult, StudyResult
from recbench.store.database import status_and_arm
from recbench.store.workspace import Workspace


class _Finished(Protocol):
    """What `evaluate`, `audit` or `sweep` returns."""

    @property
    def folder(self) -> Path: ...


Source: TypeAlias = str | Path | _Finished
Recorded: TypeAlias = EvalResult | AuditResult | ScreenResult | StudyResult

SHORT_ID = 8
RUN_ID = re.compile(rf"[0-9a-f]{{{SHORT_ID},32}}")
"""A whole MLflow run id, or its start."""

# A study's folder holds a report too.
_DOCUMENTS: dict[str, type[Document]] = {
    RESULT: EvalResult,
    AUDIT: AuditResult,
    SCREENING: ScreenResult,
    STUDY: StudyResult,
    FINDINGS: ReportResult,
}


def document_in(folder: Path) -> str | None:
    """The name of the file that makes it a result's folder."""
    return next((name for name in _DOCUMENTS if os.path.lexists(folder / name)), None)


def read_result(folder: Path) -> Document:
    name = document_in(folder) or RESULT
    return _DOCUMENTS[name].read(folder / name)


def written_at(folder: Path) -> float:
    """When the folder's result was written."""
    return (folder / (document_in(folder) or RESULT)).lstat().st_mtime


def folders_with(workspace: Workspace, *documents: str) -> list[Path]:
    """The oldest first."""
    folders = (at for at in workspace.results.glob("*/") if document_in(at) in documents)
    return sorted(folders, key=lambda folder: (written_at(folder), folder))


def recorded(workspace: Workspace) -> Iterator[tuple[Path, Recorded | InputError]]:
    """Each result that was logged as a run, or else why it cannot be read."""
    for folder in folders_with(workspace, RESULT, AUDIT, SCREENING, STUDY):
        try:
            result = read_result(folder)
        except InputError as error:
            yield folder, error
        else:
            assert isinstance(result, Recorded)
            yield folder, result


def run_ids(result: Recorded) -> dict[str, str | None]:
    """Its MLflow runs, each with its arm if it is an evaluation's."""
    if isinstance(result, EvalResult):
        return {run_id: arm for arm, run_id in result.mlflow.items() if run_id}
    return {result.mlflow_run: None}


def find(source: Source, workspace: Workspace) -> Path:
    """The folder of a result: from itself, a file in it, an id, a run's name or a study's."""
    place = getattr(source, "folder", source)
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"Name a run or a study, not a {type(source).__name__}.")
    name = os.fspath(place)
    # A run's name may begin with a tilde, or be too long for a file's, and pathlib refuses both.
    path = Path(os.path.expanduser(name)).resolve()  # noqa: PTH111
    if document_in(folder := path.parent if path.name in (*_DOCUMENTS, REPORT) else path):
        return folder
    if found := find_named(name, workspace):
        return found[0]
    if os.path.lexists(folder / REPORT):
        raise InputError(f"{folder} has a page but no {FINDINGS}. Run `recbench report` again.")
    studies = {own.name for _, own in recorded(workspace) if isinstance(own, StudyResult)}
    raise InputError(
        f"{name} is no result folder, MLflow run id or study that has run in {workspace.root}. "
        f"`recbench runs` lists its runs. Its studies: {', '.join(sorted(studies)) or 'none'}."
    )


def find_named(name: str, workspace: Workspace) -> tuple[Path, str | None] | None:
    """The one result that has this name or id, and the arm if the id is an arm's."""
    if document_in(folder := workspace.results / name):
        return folder.resolve(), None
    results = {at: own for at, own in recorded(workspace) if not isinstance(own, InputError)}
    names = {name, Path(name).stem} if name.endswith((".yaml", ".yml")) else {name}
    sweeps = [
        at for at, own in results.items() if isinstance(own, StudyResult) and own.name in names
    ]
    named = [at for at, own in results.items() if own.run_name == name and at not in sweeps]
    found: dict[Path, str | None] = dict.fromkeys([*sweeps[-1:], *named])
    if is_id := RUN_ID.fullmatch(name):
        arms = ((at, *each) for at, own in results.items() for each in run_ids(own).items())
        found |= {at: arm for at, run_id, arm in arms if run_id.startswith(name)}
    if len(found) > 1:
        folders = ", ".join(folder.name for folder in found)
        raise InputError(f"{name} stands for {len(found)} results. Name one of these: {folders}.")
    if found:
        return found.popitem()
    return _kept_by_mlflow(name, workspace) if is_id else None


def _kept_by_mlflow(run_id: str, workspace: Workspace) -> tuple[Path, str | None]:
    """Its copy outlasts the folder in results/."""
    status, arm = status_and_arm(workspace.database, run_id)
    if status is None:
        raise InputError(
            f"{workspace.root} has no MLflow run {run_id}. Name the --workspace that holds it."
        )
    folder = workspace.artifacts / run_id / "artifacts"
    if status != "FINISHED" or document_in(folder) in (None, STUDY):
        raise InputError(
            f"The MLflow run {run_id} ({status.lower()}) has no predictions. Name a finished "
            "clean or dirty run."
        )
    return folder, arm if arm in ("clean", "dirty") else None
