"""Reading stored runs, audits and studies back."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from recbench.core.errors import InputError, account
from recbench.metrics.measure import stored_lists
from recbench.results import files
from recbench.results.audit import AuditResult
from recbench.results.base import Document, require_format
from recbench.results.evaluation import CaseStudies, EvalResult
from recbench.results.files import AUDIT, RESULT, STUDY, TABLE_FORMAT
from recbench.results.study import StudyResult
from recbench.store.finding import Source, document_in, find, folders_with
from recbench.store.server import settle
from recbench.store.workspace import Workspace

_ELSEWHERE = "Name the --workspace that has them."
_IDS = ["user_id", "item_id"]


class StoredRun:
    """Its `table` holds the predictions, with what else is stored about each row."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.result = folder, EvalResult.read(folder / RESULT)
        self.table, self.lists = read_table(folder / files.PREDICTIONS), None
        is_mitigated, is_long = self.result.mitigations, (folder / files.LONG_LISTS).is_file()
        self.mitigated = read_table(folder / files.MITIGATIONS) if is_mitigated else pd.DataFrame()
        names = files.ROWS, files.CATALOGUE, files.LONG_LISTS if is_long else files.LISTS
        facts, catalogue, listed = (optional_table(folder / name) for name in names)
        try:
            if facts is not None:
                if not facts[_IDS].equals(self.table[_IDS]):
                    raise ValueError(f"{files.ROWS} has other rows than {files.PREDICTIONS}")
                self.table = self.table.join(facts.drop(columns=_IDS))
            if listed is not None:
                self.lists = stored_lists(listed, is_long, catalogue, self.result.results)
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(folder, error) from None
        cases = folder / files.CASES
        studied = CaseStudies.read(cases) if cases.exists() else CaseStudies(cases=[])
        self.cases, self.user_cases = studied.cases, studied.users


class Stored:
    """The `runs`, `audits` and `studies` that were named, in that order; else all, oldest first."""

    def __init__(self, sources: Sequence[Source], workspace: Workspace) -> None:
        settle(workspace)
        named = [_reportable(source, workspace) for source in sources]
        named = named or folders_with(workspace, RESULT, AUDIT)
        if not named:
            raise InputError(f"{workspace.root} has no runs yet. {_ELSEWHERE}")
        self.studies = {at: StudyResult.read(at / STUDY) for at in named if (at / STUDY).is_file()}
        members = (self.studies[at].members(at) if at in self.studies else [at] for at in named)
        if not (folders := dict.fromkeys(folder for own in members for folder in own)):
            raise InputError("No cell of that study has finished, so there is nothing to report.")
        audited = (at for at in folders if os.path.lexists(at / AUDIT))
        self.audits = {at: AuditResult.read(at / AUDIT) for at in audited}
        self.runs = [StoredRun(at) for at in folders if at not in self.audits]


def read_table(file: Path, user: str | None = None) -> pd.DataFrame:
    """A result's Parquet file, or only one user's lines of it."""
    try:
        table = pd.read_parquet(file, filters=None if user is None else [("user_id", "==", user)])
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise _damaged(file, error) from None
    require_format(file, table.attrs.get("recbench_format", TABLE_FORMAT), TABLE_FORMAT)
    return table


def optional_table(file: Path, user: str | None = None) -> pd.DataFrame | None:
    """One that only some results have."""
    return read_table(file, user) if file.is_file() else None


def _damaged(place: Path, error: Exception) -> InputError:
    return InputError(f"{place} is missing or damaged ({account(error)}). {Document.cure}")


def _reportable(source: Source, workspace: Workspace) -> Path:
    if document_in(folder := find(source, workspace)) not in (RESULT, AUDIT, STUDY):
        raise InputError(f"A report takes evaluations, audits and studies, and {folder} is none.")
    return folder
