"""The document of a report on stored runs."""

from pathlib import Path
from typing import Any

from recbench.results.base import Document

Rows = list[dict[str, Any]]


class ReportResult(Document):
    """Every figure of a report at full precision. Each field of `Rows` is also a CSV file."""

    format: int = 1
    title: str
    verdict: list[str]
    notes: list[str]
    effects: Rows
    seeds: Rows
    leaderboards: Rows
    swaps: Rows
    mitigations: Rows
    calibration: Rows
    published: Rows
    accuracy: Rows
    coverage: Rows
    tiers: Rows
    detectors: Rows
    trends: Rows
    published_memorization: Rows
    lower_is_better: list[str]
    """The metrics that a leak inflates by lowering them."""
    runs: list[Path]
    audits: list[Path]
    report: Path

    @property
    def tables(self) -> dict[str, Rows]:
        fields = type(self).model_fields
        return {name: rows for name, rows in self if fields[name].annotation == Rows}
