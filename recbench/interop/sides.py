"""One side of a comparison: finding an arm's predictions, and what is known about them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from recbench.core.errors import InputError
from recbench.outcomes.evaluation import Evaluation
from recbench.readers.predictions import PredictionFile
from recbench.results.base import require_format
from recbench.results.evaluation import EvalResult
from recbench.results.files import PREDICTIONS, RESULT, TABLE_FORMAT
from recbench.results.interop import ComparedSide
from recbench.store.finding import SHORT_ID, find_named
from recbench.store.workspace import Workspace
from recbench.tasks.choice import TASKS
from recbench.tasks.topn import TopN

Source: TypeAlias = str | Path | Evaluation | pd.DataFrame
_Table: TypeAlias = Path | pd.DataFrame

ARMS = ("clean", "dirty", "baseline")
_OF_ARMS = [arm + suffix for arm in ARMS for suffix in TopN.suffixes]
_COLUMNS = ("row", "label", "exposure", "score", "rank", *_OF_ARMS)


class Side:
    """`column` is an arm's name, or `score` in a file from elsewhere."""

    def __init__(self, letter: str, source: Source, workspace: Workspace) -> None:
        name, table, arm = _locate(source, workspace)
        run, attrs = _run_beside(table), _attributes(table)
        require_format(name, attrs.get("recbench_format", TABLE_FORMAT), TABLE_FORMAT)
        file = PredictionFile(table, *_COLUMNS)
        if arm is None and file.has("rank") and not file.has("label"):
            raise InputError(f"{name} holds ranked lists. Give it to `recbench score` first.")
        if arm is None and file.has("score") and file.has("clean"):
            raise InputError(f"{name} has both `score` and `clean`. Keep one of the two columns.")
        column = file.require(arm) if arm else file.require("score", "clean")
        has_dirty_arm = file.has("dirty") and file.texts("dirty").notna().any()
        if column == "dirty" and not has_dirty_arm:
            raise InputError(f"{name} has no dirty arm, since it ran without a leak.")
        protocol = attrs.get("recbench_protocol")
        if run and (column not in ARMS or (protocol and protocol != run.protocol)):
            # The file only lies beside another evaluation's record.
            run = None

        self.letter, self.name, self.file, self.column, self.run = letter, name, file, column, run
        self.protocol = run.protocol if run else protocol
        self.ranks = run.ranks if run else file.has(f"{column}_above")
        self.task = next(name for name, task in TASKS.items() if task.ranks == self.ranks)
        self.has_unchosen_dirty_arm = arm is None and column == "clean" and has_dirty_arm

    def describe(self) -> ComparedSide:
        run, dirty = self.run, self.run if self.column == "dirty" else None
        model = run and (run.settings.baseline if self.column == "baseline" else run.model)
        return ComparedSide(
            source=self.name,
            predictions=self.file.source,
            model=model,
            arm=self.column if self.column in ARMS else None,
            leak=dirty.leak if dirty else None,
            channel=dirty.channel if dirty else None,
            seed=run.seed if run else None,
        )


def _locate(source: Source, workspace: Workspace) -> tuple[str, _Table, str | None]:
    """Its name as the user gave it, its predictions, and the arm if that is chosen."""
    if isinstance(source, pd.DataFrame):
        return "a DataFrame", source, None
    if isinstance(source, Evaluation):
        source = source.folder
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Compare takes runs and predictions, not a {type(source).__name__}.")
    name, arm = _name_and_arm(os.fspath(source))
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111
    if not os.path.lexists(path):
        if not (found := find_named(name, workspace)):
            raise InputError(
                f"{name} is no file, folder or MLflow run id, and no run's name. To choose an arm, "
                "end it with :clean, :dirty or :baseline."
            )
        path, own_arm = found
        # `recbench runs` lists a whole pair under the start of its clean run's id.
        is_listed_id = own_arm == "clean" and len(name) == SHORT_ID
        arm = arm or (None if is_listed_id else own_arm)
    if path.is_dir() or path.name == RESULT:
        folder = path if path.is_dir() else path.parent
        if not (path := folder / PREDICTIONS).is_file():
            raise InputError(f"{folder} has no {PREDICTIONS}. Name a folder under results/.")
    return name, path, arm


def _name_and_arm(text: str) -> tuple[str, str | None]:
    name, _, arm = text.rpartition(":")
    return (name, arm) if name and arm in ARMS and not os.path.lexists(text) else (text, None)


def _run_beside(table: _Table) -> EvalResult | None:
    if isinstance(table, pd.DataFrame) or table.stem != Path(PREDICTIONS).stem:
        return None
    return EvalResult.read(beside) if (beside := table.with_name(RESULT)).is_file() else None


def _attributes(table: _Table) -> dict[Any, Any]:
    """The pandas `attrs`, which Parquet keeps. Of a damaged file the reader has more to say."""
    if isinstance(table, pd.DataFrame):
        return dict(table.attrs)
    with suppress(pa.ArrowException, OSError, ValueError):
        return dict(pd.read_parquet(table, columns=[]).attrs) if table.is_file() else {}
    return {}
