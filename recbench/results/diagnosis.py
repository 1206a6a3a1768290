"""The document of `recbench doctor`."""

from pathlib import Path

from recbench.results.base import Document, Part
from recbench.results.throughput import Throughput


class Check(Part):
    name: str
    ok: bool
    detail: str


class Diagnosis(Document):
    format: int = 1
    checks: list[Check]
    throughput: Throughput | None = None
    """What the steps have measured, if any were taken."""
    saved_in: Path | None = None
    """The file in which a dry run finds it."""

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)
