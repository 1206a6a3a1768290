"""The document of one audit: audit.json."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import Field, field_serializer

from recbench.core.grouping import group_by
from recbench.core.options import is_null
from recbench.detection.options import AuditSettings
from recbench.metrics.results import Interval
from recbench.results.base import Part
from recbench.results.evaluation import data_name
from recbench.results.files import CONFIG, REPLIES, REPORT
from recbench.results.labels import Labelled

TABLES = ("results", "tiers", "controls", "guessers", "detectors", "calibration")
"""The fields of an `AuditResult` that list figures."""
TIERS = ("top", "middle", "bottom")

Record = TypeVar("Record")


class _Asked(Part):
    probe: str
    strategy: str
    match: str


class ProbeResult(_Asked):
    """The share of the asked lines that the model gave back, beside the best blind guesser's."""

    file_rows: int
    asked: int
    n: int
    """The lines with an answer to judge. With none, the figures are None."""
    failed: int
    coverage: float | None
    ci: Interval | None
    chance: float | None
    guesser: str | None
    excess: float | None
    excess_ci: Interval | None
    p: float | None = None
    failures: dict[str, int]
    p_adjusted: float | None = None
    flagged: bool = False

    @property
    def often_failed(self) -> bool:
        """Then coverage may flatter: a model tends to ramble or refuse where it does not know."""
        return bool(self.coverage and self.failed > 0.1 * self.asked)


class TierResult(_Asked):
    tier: str
    n: int
    failed: int
    coverage: float | None
    ci: Interval | None
    chance: float | None


class ControlResult(_Asked):
    control: str
    n: int
    failed: int
    coverage: float | None
    ci: Interval | None
    chance: float | None
    real: float | None
    """The coverage of the same lines without the control's change."""


Coverage = ProbeResult | TierResult | ControlResult


class GuesserResult(Part):
    probe: str
    guesser: str
    coverage: float


class Example(Part):
    probe: str
    strategy: str
    asked: str
    truth: str
    reply: str
    exact: bool
    fuzzy: bool


class DetectorResult(Part):
    """How well a detector tells a file's real lines from their perturbed copies."""

    probe: str
    detector: str
    n: int
    auroc: float | None
    ci: Interval | None
    p: float | None = None
    p_adjusted: float | None = None
    flagged: bool = False


class CalibrationResult(Part):
    """How well a probe or a detector tells planted lines from the others."""

    dose: int
    probe: str
    method: str
    members: int
    non_members: int
    auroc: float | None
    ci: Interval | None
    recall: float | None
    """At 1% false positives."""
    member_coverage: float | None = None
    """This and the following are None for a detector."""
    non_member_coverage: float | None = None
    flagged: bool | None = None


class AuditResult(Labelled):
    """All that is known about one audit. Every output is written from this."""

    format: int = 1
    backbone: str
    adapter: str | None = Field(None, exclude_if=is_null)
    """The folder of the user's own."""
    adapter_revision: str | None = Field(None, exclude_if=is_null)
    endpoint: str | None
    model_versions: list[str]
    parameters: int | None
    chat: bool
    dataset: str
    fingerprint: str
    data_key: str = ""
    """Like the fingerprint, but covers the titles too."""
    seed: int
    device: str
    settings: AuditSettings
    """Plugins are only named here, so an audit opens after its plugin is gone."""
    versions: dict[str, str]
    results: list[ProbeResult]
    tiers: list[TierResult]
    controls: list[ControlResult]
    guessers: list[GuesserResult]
    examples: list[Example]
    detectors: list[DetectorResult]
    unavailable: dict[str, str]
    """Why a probe or a detector could not run."""
    calibration: list[CalibrationResult]
    flagged: bool
    """Whether any probe beats blind guessing."""
    verdict: list[str]
    notes: list[str]
    command: str
    replies: Path
    report: Path
    mlflow_run: str
    mlflow_url: str

    @property
    def data(self) -> str:
        return data_name(self.dataset, self.settings.dataset)

    @property
    def audited(self) -> str:
        """The backbone, and any adapter."""
        return f"{self.backbone} with the adapter {self.adapter}" if self.adapter else self.backbone

    @property
    def run_ids(self) -> list[str]:
        """Of its MLflow runs."""
        return [self.mlflow_run]

    @field_serializer("settings")
    def _only_used(self, settings: AuditSettings) -> dict[str, Any]:
        return settings.used()

    def moved_to(self, folder: Path) -> Self:
        old, new = (shlex.quote(str(at / CONFIG)) for at in (self.report.parent, folder))
        files = {"replies": folder / REPLIES, "report": folder / REPORT}
        return self.model_copy(update={"command": self.command.replace(old, new), **files})


def grouped(records: Iterable[Record], *fields: str) -> dict[str, list[Record]]:
    """In the order of first mention, under names such as `few-shot, exact`."""
    return group_by(records, lambda each: ", ".join(str(getattr(each, name)) for name in fields))


def having(records: Iterable[Record], **wanted: object) -> list[Record]:
    return [each for each in records if wanted.items() <= vars(each).items()]


def one(records: Iterable[Record], **wanted: object) -> Record | None:
    return next(iter(having(records, **wanted)), None)
