"""What `audit` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.results.audit import TABLES, AuditResult


@dataclass(frozen=True, repr=False)
class Audit:
    """A finished audit, as `audit` returns it."""

    folder: Path
    """Holds its files."""
    replies: pd.DataFrame
    """A row per question, with the truth, the reply and how it was judged."""
    _result: AuditResult

    @property
    def flagged(self) -> bool:
        """Whether any probe beats blind guessing. False means not detected, never clean."""
        return self._result.flagged

    @property
    def verdict(self) -> list[str]:
        """What the audit shows, in sentences. The first sums it up."""
        return list(self._result.verdict)

    @property
    def results(self) -> pd.DataFrame:
        """A row per probe, strategy and match."""
        return self._result.table("results")

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`results`, `tiers`, `controls`, `guessers`, `detectors` and `calibration`."""
        return {name: self._result.table(name) for name in TABLES}

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self._result.report

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench audit --json` prints."""
        return self._result.to_dict()

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict[0]}>"
