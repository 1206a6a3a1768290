"""A study that has run."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.analysis.analysis import Analysis
from recbench.reporting.blocks import Section, Text
from recbench.reporting.display import Plotted
from recbench.reporting.report import Report
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.study import StudyResult
from recbench.results.tables import frame

_FACTS = ("model", "leak", "dataset", "backbone", "seed", "used_dirty_backbone")


@dataclass(frozen=True, repr=False)
class Sweep(Plotted):
    """A study that has run, as `sweep` returns it."""

    folder: Path
    """Holds its files and its report."""
    _result: StudyResult
    _finished: list[tuple[str, EvalResult | AuditResult]]
    _report: Report | None = None

    @property
    def cells(self) -> list[dict[str, Any]]:
        """For each finished evaluation, the document that `recbench eval --json` prints."""
        return [each.to_dict() for _, each in self._finished if isinstance(each, EvalResult)]

    @property
    def audits(self) -> list[dict[str, Any]]:
        """For each finished audit, the document that `recbench audit --json` prints."""
        return [each.to_dict() for _, each in self._finished if isinstance(each, AuditResult)]

    @property
    def failed(self) -> list[dict[str, str]]:
        """The `label` and `error` of each cell that failed."""
        return [failure.to_dict() for failure in self._result.failed]

    @property
    def results(self) -> pd.DataFrame:
        """A row per cell, metric and slice."""
        return frame(
            {"cell": label, **{fact: getattr(cell, fact) for fact in _FACTS}, **result}
            for label, cell in self._finished
            if isinstance(cell, EvalResult)
            for result in cell.records("results")
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Its report's `effects`, `leaderboards` and the rest, which are averaged over seeds."""
        return self._report.tables if self._report else {}

    @property
    def report(self) -> Path | None:
        """The HTML page. None if every cell failed."""
        return self._report.page if self._report else None

    @property
    def verdict(self) -> list[str]:
        """What the study shows, in a paragraph for each leak, mitigation and set of audits."""
        return self._report.verdict if self._report else []

    @property
    def methods(self) -> str:
        """Methods paragraphs for a paper, and the works to cite. Empty if every cell failed."""
        return self._report.methods if self._report else ""

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench sweep --json` prints."""
        return self._result.to_dict() | {
            "cells": self.cells,
            "audits": self.audits,
            "verdict": self.verdict,
            "findings": self._report.to_dict() if self._report else None,
            "folder": str(self.folder),
            "report": str(self.report) if self.report else None,
        }

    def _view(self) -> Section:
        failures = [Text(f"Failed: {each.label}: {each.error}") for each in self._result.failed]
        summary = self._report._view() if self._report else Section(self._result.title)
        return replace(summary, blocks=[*summary.blocks, Section("", failures)])

    def _source(self) -> Analysis | StudyResult:
        return self._report._source() if self._report else self._result

    def _plots(self) -> Section:
        return self._report._plots() if self._report else Section("")

    def __repr__(self) -> str:
        counts = f"{len(self._finished)} cells finished, {len(self.failed)} failed"
        return f"<Sweep of {self._result.name}: {counts}>"
