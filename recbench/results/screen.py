"""The document of one screen: screening.json."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_serializer

from recbench.core.options import Options
from recbench.leakage.templates import Template
from recbench.metrics.results import Interval
from recbench.results.base import Part
from recbench.results.evaluation import OUTSIDE, data_name
from recbench.results.files import REPORT, SCREENED_ROWS
from recbench.results.labels import Labelled
from recbench.settings import Settings

Status = Literal["abstained", "detected", "not-detected"]
CheckName = Literal[
    "rewritten-rows", "held-back-rows", "likelihood", "memorization-gain", "coin-labels"
]

CHECKS: dict[CheckName, str] = {
    "rewritten-rows": "Rewritten rows",
    "held-back-rows": "Held-back rows",
    "likelihood": "Likelihood",
    "memorization-gain": "Gain by memorization",
    "coin-labels": "Coin labels",
}
REWRITES = {"older": "all but the latest item", "whole": "the whole history"}
"""What each one replaces."""
SUSPECT = "screened"
"""In `losses`, the model that is screened."""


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
    references: list[str] = Field([])
    """The classic models that show what needs no leak."""
    coins: int | None = None
    """How many a keyed release has. Its key is never stored."""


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


class Check(Part):
    name: CheckName
    status: Status | Literal["not-run"]
    finding: str | None = None
    lacks: str | None = None
    """What it would need to run."""
    effect: float | None = None
    """A difference in the metric; or the share of rows flagged, or of coins agreed with."""
    ci: Interval | None = None
    limit: float | None = None
    """The effect that needs no leak to explain it."""
    p: float | None = None
    p_adjusted: float | None = None
    """By Holm's correction over the checks that ran."""
    detectable: float | None = None
    """The inflation of the score that it finds four times in five."""


class Loss(Part):
    """What one rewrite costs one model."""

    rewrite: str
    model: str
    score: float
    """On the rows as published."""
    loss: float
    ci: Interval | None
    limit: float | None


class Estimate(Part):
    """Of the score on rows that had not leaked. It is None where no check can tell."""

    metric: str
    score: float | None = None
    ci: Interval | None = None
    basis: Literal["all-rows", "held-back-rows", "rewritten-rows"] | None = None


class ScreenResult(Labelled):
    """All that is known about one screen. Every output is written from this."""

    format: int = 1
    model: str
    dataset: str
    backbone: str | None
    backbone_revision: str | None
    adapter: str | None = None
    adapter_revision: str | None = None
    screen: ScreenOptions
    status: Status
    estimate: Estimate | None = None
    """Release 0.1.0 stored none, and no `checks`."""
    detectable: float | None = None
    """The smallest among the checks."""
    checks: list[Check] = Field([])
    losses: list[Loss] = Field([])
    counts: ScreenCounts
    shares: ScreenShares
    results: list[SliceScore]
    verdict: str = ""
    paragraph: str = ""
    """For a paper."""
    notes: list[str]
    screened_rows: Path
    report: Path | None = None
    mlflow_run: str
    mlflow_url: str
    device: str
    fingerprint: str
    settings: Settings
    versions: dict[str, str]

    @property
    def overall(self) -> SliceScore:
        """The estimate's metric on all rows."""
        metric = self.estimate.metric if self.estimate else "auc"
        return next(each for each in self.results if (each.metric, each.slice) == (metric, "all"))

    @property
    def suspect(self) -> str:
        """The model in a sentence. A file of predictions gives it no name."""
        return "the model" if self.model == OUTSIDE else self.model

    @property
    def data(self) -> str:
        return data_name(self.dataset, self.settings.dataset)

    def moved_to(self, folder: Path) -> Self:
        files = {"screened_rows": folder / SCREENED_ROWS, "report": self.report and folder / REPORT}
        return self.model_copy(update=files)
