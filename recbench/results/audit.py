"""The document of one audit: audit.json."""

from pathlib import Path
from typing import Any, Self

from pydantic import field_serializer

from recbench.detection.options import AuditSettings
from recbench.metrics.results import Interval
from recbench.results.base import Document, Part
from recbench.results.files import REPLIES, REPORT

TABLES = ("results", "tiers", "controls", "guessers", "detectors", "calibration")
"""The fields of an `AuditResult` that list figures."""

PROBE_METHOD = "probe"
"""The `method` of a calibration's record that is about the probe, and not about a detector."""


class Coverage(Part):
    """The share of some lines that the model gave back, beside the best blind guesser's."""

    probe: str
    strategy: str
    match: str
    n: int
    """The lines with an answer to judge. With none, the figures are None."""
    failed: int
    coverage: float | None = None
    ci: Interval | None = None
    chance: float | None = None


class ProbeResult(Coverage):
    file_rows: int
    asked: int
    guesser: str | None = None
    excess: float | None = None
    excess_ci: Interval | None = None
    p: float | None = None
    """Two-sided, but 1 where the model is no better than a guesser, or than its own answers
    to other lines."""
    failures: dict[str, int]
    p_adjusted: float | None = None
    flagged: bool = False

    @property
    def often_failed(self) -> bool:
        """Then coverage may flatter: a model tends to ramble or refuse where it does not know."""
        return bool(self.coverage and self.failed > 0.1 * self.asked)


class TierResult(Coverage):
    tier: str


class ControlResult(Coverage):
    control: str
    real: float | None
    """The coverage of the same lines without the control's change."""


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


class AuditResult(Document):
    """All that is known about one audit. Every output is written from this."""

    format: int = 1
    backbone: str
    endpoint: str | None
    model_versions: list[str]
    parameters: int | None
    chat: bool
    dataset: str
    fingerprint: str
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

    @field_serializer("settings")
    def _only_used(self, settings: AuditSettings) -> dict[str, Any]:
        return settings.used()

    def moved_to(self, folder: Path) -> Self:
        return self.model_copy(update={"replies": folder / REPLIES, "report": folder / REPORT})
