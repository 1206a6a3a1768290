"""A finished report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.analysis.analysis import Analysis
from recbench.reporting.records import records
from recbench.reporting.views.study.notes import notes
from recbench.reporting.views.study.verdict import title, verdict
from recbench.results.files import REPORT
from recbench.results.study import ReportResult


@dataclass(frozen=True, repr=False)
class Report:
    """What stored runs show over their seeds, as `build_report` returns it."""

    title: str
    """The heading of its page."""
    folder: Path
    """Holds its page, figures, LaTeX tables and CSV files."""
    _result: ReportResult
    _analysis: Analysis

    @property
    def page(self) -> Path:
        """The HTML page."""
        return self._result.report

    @property
    def verdict(self) -> list[str]:
        """What the runs show, in a paragraph for each leak, mitigation and set of audits."""
        return list(self._result.verdict)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`effects`, `seeds`, `leaderboards` and the rest, as in the CSV files."""
        return {name: pd.DataFrame(rows) for name, rows in self._result.tables.items()}

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench report --json` prints."""
        return self._result.to_dict()

    def __repr__(self) -> str:
        return f"<Report on {self.title}: {self.page}>"


def report_result(analysis: Analysis, folder: Path, own_title: str | None) -> ReportResult:
    """Its page belongs in `folder`."""
    return ReportResult(
        title=title(analysis) if own_title is None else own_title,
        verdict=verdict(analysis),
        notes=notes(analysis),
        **records(analysis),
        lower_is_better=analysis.lower_is_better,
        runs=[run.folder for run in analysis.runs],
        audits=[audit.folder for audit in analysis.audited],
        report=folder / REPORT,
    )
