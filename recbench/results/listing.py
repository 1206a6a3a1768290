"""The document of `recbench runs`."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from recbench.metrics.results import Interval
from recbench.results.base import Document, Part

Kind = Literal["eval", "audit", "screen", "study"]


class ListedRun(Part):
    id: str
    """The start of its MLflow run id, or its folder's name while it has none."""
    kind: Kind
    written: datetime
    run_name: str | None = None
    model: str | None = None
    leak: str | None = None
    dataset: str | None = None
    backbone: str | None = None
    seed: int | None = None
    score_on: str | None = None
    protocol_line: str | None = None
    """Of an evaluation. Figures compare only with those that have the same."""
    metric: str | None = None
    """The headline metric of an evaluation. Its figures are those of all rows."""
    clean: float | None = None
    dirty: float | None = None
    delta: float | None = None
    ci: Interval | None = None
    delta_seen: float | None = None
    status: str | None = None
    """What an audit or a screen found, how a study ended, or why a difference says nothing."""
    studies: list[str] = Field([])
    """The names of those that it is a cell of. A study has its own."""
    experiment: str | None = None
    tags: dict[str, str] = Field({})
    folder: Path


class RunsResult(Document):
    format: int = 1
    workspace: Path
    runs: list[ListedRun]
    """The oldest first."""
    notes: list[str]
