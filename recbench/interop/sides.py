"""One side of a comparison: finding an arm's predictions, and what is known about them."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from recbench.core.errors import InputError
from recbench.metrics.measure import Lists, stored_lists
from recbench.readers.predictions import PredictionFile
from recbench.results.base import require_format
from recbench.results.evaluation import EvalResult, Evaluation
from recbench.results.files import CATALOGUE, LISTS, PREDICTIONS, RESULT, TABLE_FORMAT
from recbench.results.interop import ComparedSide
from recbench.store.finding import RUN_ID, find_mlflow_run
from recbench.store.workspace import Workspace
from recbench.tasks.choice import TASKS
from recbench.tasks.topn import TopN

Source: TypeAlias = str | Path | Evaluation | pd.DataFrame

ARMS = ("clean", "dirty", "baseline")
_OF_ARMS = [arm + suffix for arm in ARMS for suffix in TopN.suffixes]
_COLUMNS = ("row", "label", "exposure", "score", "rank", *_OF_ARMS)


@dataclass(frozen=True)
class Side:
    letter: str
    name: str
    """As the user gave it."""
    file: PredictionFile
    column: str
    """An arm's name, or `score` in a file from elsewhere."""
    arm_was_named: bool
    protocol: str | None
    run: EvalResult | None

    @property
    def ranks(self) -> bool:
        return self.run.ranks if self.run else self.file.has(f"{self.column}_above")

    @property
    def task(self) -> str:
        return next(name for name, task in TASKS.items() if task.ranks == self.ranks)

    @property
    def has_unchosen_dirty_arm(self) -> bool:
        by_default = self.column == "clean" and not self.arm_was_named
        return by_default and _has_dirty_arm(self.file)

    def lists(self) -> Lists:
        assert self.run
        folder = self.run.predictions.parent
        try:
            tables = [pd.read_parquet(folder / name) for name in (LISTS, CATALOGUE)]
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the lists of {self.name}: {error}") from None
        return stored_lists(tables[0], tables[1], self.run.results)

    def describe(self) -> ComparedSide:
        run, dirty = self.run, self.run if self.column == "dirty" else None
        return ComparedSide(
            source=self.name,
            predictions=self.file.source,
            model=(run.settings.baseline if self.column == "baseline" else run.model)
            if run
            else None,
            arm=self.column if self.column in ARMS else None,
            leak=dirty.leak if dirty else None,
            channel=dirty.channel if dirty else None,
            seed=run.seed if run else None,
        )


def find_side(letter: str, source: Source, workspace: Workspace) -> Side:
    if isinstance(source, pd.DataFrame):
        return _side(letter, "a DataFrame", source, None, source.attrs, None)
    if isinstance(source, Evaluation):
        source = source.folder
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Compare takes runs and predictions, not a {type(source).__name__}.")
    name, arm = _name_and_arm(os.fspath(source))
    path = Path(name).expanduser().absolute()
    if not os.path.lexists(path):
        if not RUN_ID.fullmatch(name):
            raise InputError(
                f"{name} is no file, folder or MLflow run id. To choose an arm, end it with "
                ":clean, :dirty or :baseline."
            )
        path, own_arm = find_mlflow_run(name, workspace)
        arm = arm or own_arm
    if path.is_dir() or path.name == RESULT:
        folder = path if path.is_dir() else path.parent
        if not (path := folder / PREDICTIONS).is_file():
            raise InputError(f"{folder} has no {PREDICTIONS}. Name a folder under results/.")
    beside = path.with_name(RESULT)
    is_a_result = path.stem == Path(PREDICTIONS).stem and beside.is_file()
    run = EvalResult.read(beside) if is_a_result else None
    return _side(letter, name, path, arm, _attributes(path), run)


def _side(
    letter: str,
    name: str,
    table: Path | pd.DataFrame,
    arm: str | None,
    attrs: dict[Any, Any],
    run: EvalResult | None,
) -> Side:
    require_format(name, attrs.get("recbench_format", TABLE_FORMAT), TABLE_FORMAT)
    file = PredictionFile(table, *_COLUMNS)
    if arm is None and file.has("rank") and not file.has("label"):
        raise InputError(f"{name} holds ranked lists. Give it to `recbench score` first.")
    if arm is None and file.has("score") and file.has("clean"):
        raise InputError(f"{name} has both `score` and `clean`. Keep one of the two columns.")
    column = file.require(arm) if arm else file.require("score", "clean")
    if column == "dirty" and not _has_dirty_arm(file):
        raise InputError(f"{name} has no dirty arm, since it ran without a leak.")
    protocol = attrs.get("recbench_protocol") or (run.protocol if run else None)
    if run and (column not in ARMS or protocol != run.protocol):
        # The file only lies beside another evaluation's record.
        run, protocol = None, attrs.get("recbench_protocol")
    return Side(letter, name, file, column, arm is not None, protocol, run)


def _has_dirty_arm(file: PredictionFile) -> bool:
    return file.has("dirty") and bool(file.texts("dirty").notna().any())


def _name_and_arm(text: str) -> tuple[str, str | None]:
    name, _, arm = text.rpartition(":")
    return (name, arm) if name and arm in ARMS and not os.path.lexists(text) else (text, None)


def _attributes(path: Path) -> dict[str, Any]:
    """A Parquet file's pandas `attrs`. Of a damaged file the reader has more to say."""
    with suppress(pa.ArrowException, OSError, ValueError):
        if path.is_file():
            stored = parquet.read_schema(path).metadata or {}
            return dict(json.loads(stored.get(b"PANDAS_ATTRS", "{}")))
    return {}
