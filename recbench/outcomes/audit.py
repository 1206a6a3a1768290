"""A finished audit."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recbench.outcomes.base import Citable
from recbench.reporting.blocks import Section
from recbench.reporting.views.audit.page import audit_page
from recbench.reporting.views.audit.summary import audit_summary
from recbench.results.audit import TABLES, AuditResult


@dataclass(frozen=True, repr=False)
class Audit(Citable[list[str]]):
    """A finished audit, as `audit` returns it. The first sentence of its verdict sums it up."""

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
    def tables(self) -> dict[str, pd.DataFrame]:
        """`results`, `tiers`, `controls`, `guessers`, `detectors` and `calibration`."""
        return {name: self._result.table(name) for name in TABLES}

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self._result.report

    def _view(self) -> Section:
        return audit_summary(self._result)

    def _plots(self) -> Section:
        return audit_page(self._result)

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict[0]}>"
