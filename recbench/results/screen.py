"""The document of one screen: screening.json."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_serializer

from recbench.metrics.results import Interval
from recbench.results.base import Document, Part
from recbench.results.files import SCREENED_ROWS
from recbench.settings import Settings

Status = Literal["abstained", "detected", "not-detected"]


class ScreenRequest(Part):
    template: str
    detector: str
    false_positives: float
    after: float | None
    detector_options: dict[str, Any] = {}  # noqa: RUF012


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
    screen: ScreenRequest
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
