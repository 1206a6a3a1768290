"""A finished report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.analysis.analysis import Analysis
from recbench.core.errors import InputError
from recbench.core.grouping import group_by
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Registry
from recbench.reporting.blocks import Section
from recbench.reporting.display import Plotted
from recbench.reporting.methods.api import methods
from recbench.reporting.records import records
from recbench.reporting.views.study.notes import notes
from recbench.reporting.views.study.sections import report_page, report_summary
from recbench.reporting.views.study.verdict import title, verdict
from recbench.results.files import REPORT, STUDY
from recbench.results.study import ReportResult
from recbench.results.tables import frame
from recbench.store.finding import document_in
from recbench.store.reading import Stored
from recbench.store.workspace import Workspace

# The tables that all others follow from: what names a row, and its figures.
_CHECKED = {
    "effects": (("metric", "slice"), ("clean", "dirty", "ci_low", "ci_high")),
    "coverage": (("probe", "match"), ("coverage",)),
}


@dataclass(frozen=True, repr=False)
class Report(Plotted):
    """What stored runs show over their seeds, as `build_report` returns it."""

    _result: ReportResult
    _analyse: Callable[[], Analysis]

    @property
    def title(self) -> str:
        """The heading of its page."""
        return self._result.title

    @property
    def folder(self) -> Path:
        """Holds its page, figures, LaTeX tables and CSV files."""
        return self.page.parent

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
        return {name: frame(rows) for name, rows in self._result.tables.items()}

    @property
    def methods(self) -> str:
        """Methods paragraphs for a paper, and the works to cite."""
        return methods(self._analysis)

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench report --json` prints."""
        return self._result.to_dict()

    @cached_property
    def _analysis(self) -> Analysis:
        return self._analyse()

    def _view(self) -> Section:
        return report_summary(self._analysis, self._result)

    def _source(self) -> Analysis:
        return self._analysis

    def _plots(self) -> Section:
        return report_page(self._analysis, self._result)

    def __repr__(self) -> str:
        return f"<Report on {self.title}: {self.page}>"


def reopened(result: ReportResult, workspace: Workspace, registry: Registry) -> Report:
    """Its tables and verdict are stored. Only to be shown or plotted does it read its runs."""

    def analyse() -> Analysis:
        is_a_studys = document_in(result.report.parent) == STUDY
        sources = [result.report.parent] if is_a_studys else [*result.runs, *result.audits]
        stored = Stored(sources, workspace)
        with quiet_libraries():
            analysis = Analysis(stored, result.metrics, {}, registry, result.columns)
        if not _is_as_stored(analysis, result):
            raise InputError(
                f"The runs no longer give the figures of the report in {result.report.parent}, "
                "so it cannot be shown or plotted. Run `recbench report` again."
            )
        return analysis

    return Report(result, analyse)


def _is_as_stored(analysis: Analysis, result: ReportResult) -> bool:
    """A cell may have run again, or a metric's plugin changed. Functions have only stored rows."""
    now = records(analysis)
    for table, (keys, figures) in _CHECKED.items():
        stored = group_by(result.tables[table], itemgetter(*keys))
        for row in now[table]:
            namesakes = stored.get(itemgetter(*keys)(row), [])
            if not any(all(_agree(row[f], old[f]) for f in figures) for old in namesakes):
                return False
    return True


def _agree(a: float | None, b: float | None) -> bool:
    return a is b if a is None or b is None else isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)


def report_result(analysis: Analysis, folder: Path, own_title: str | None) -> ReportResult:
    """Its page belongs in `folder`."""
    return ReportResult(
        title=title(analysis) if own_title is None else own_title,
        verdict=verdict(analysis),
        notes=notes(analysis),
        **records(analysis),
        lower_is_better=analysis.lower_is_better,
        metrics=analysis.asked_by_name,
        columns=analysis.chosen_by_name,
        runs=[run.folder for run in analysis.runs],
        audits=[audit.folder for audit in analysis.audited],
        report=folder / REPORT,
    )
