"""The document of one screen: screening.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import Field, model_serializer

from recbench.core.options import Options
from recbench.leakage.templates import Template
from recbench.metrics.results import Interval
from recbench.results.base import Document, Outcome, Part
from recbench.results.files import SCREENED_ROWS
from recbench.settings import Settings

Status = Literal["abstained", "detected", "not-detected"]


class ScreenOptions(Options):
    template: Template = "labelled"
    """The wording in which the rows may have leaked."""
    detector: str = "min-k"
    """The name of a detector that needs no reference."""
    false_positives: float = Field(0.05, ge=1e-6, le=0.5)
    """The share of unexposed rows that may be flagged."""
    after: float | None = None
    """When the backbone's data ends, in Unix seconds."""
    detector_options: dict[str, Any] = Field({})


class _Sparse(Part):
    """A screen that abstained leaves out what it did not count."""

    @model_serializer
    def _known(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


class ScreenCounts(_Sparse):
    scored: int
    known: int
    screened: int | None = None
    flagged: int | None = None


class ScreenShares(_Sparse):
    """Of the screened rows."""

    flagged: float | None = None
    expected: float | None = None
    most_by_chance: float | None = None


class SliceScore(Part):
    """One metric on one slice. An undefined value is None."""

    metric: str
    slice: str
    n: int
    positives: int
    negatives: int
    interval_users: int
    score: float | None
    ci: Interval | None
    delta: float | None
    """This slice's score less that of all rows."""
    delta_ci: Interval | None


class ScreenResult(Document):
    """All that is known about one screen. Every output is written from this."""

    format: int = 1
    model: str
    dataset: str
    backbone: str
    backbone_revision: str
    screen: ScreenOptions
    status: Status
    counts: ScreenCounts
    shares: ScreenShares
    results: list[SliceScore]
    verdict: str = ""
    notes: list[str]
    screened_rows: Path
    mlflow_run: str
    mlflow_url: str
    device: str
    fingerprint: str
    settings: Settings
    versions: dict[str, str]

    def moved_to(self, folder: Path) -> Self:
        return self.model_copy(update={"screened_rows": folder / SCREENED_ROWS})


@dataclass(frozen=True, repr=False)
class Screening(Outcome[str]):
    """A finished screen, as `screen` returns it."""

    folder: Path
    """Holds its files."""
    rows: pd.DataFrame
    """A row per scored row: `user_id, item_id, label, popularity, known, score`, and unless the
    screen abstained, `suspicion, stratum, flagged`."""
    _result: ScreenResult
