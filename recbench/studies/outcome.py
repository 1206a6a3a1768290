"""What `sweep` returns, and what `--json` prints."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from recbench.studies.record import Record

if TYPE_CHECKING:
    from recbench.reporting.api import Report


@dataclass(frozen=True, repr=False)
class Sweep:
    """A study that has run. Its files lie in `folder`."""

    _record: Record
    _report: "Report | None"

    @property
    def folder(self) -> Path:
        return self._record.folder

    @property
    def cells(self) -> list[dict[str, Any]]:
        """For each finished evaluation, the document that `recbench eval --json` prints."""
        return deepcopy(self._record.cells)

    @property
    def audits(self) -> list[dict[str, Any]]:
        """For each finished audit, the document that `recbench audit --json` prints."""
        return deepcopy(self._record.audits)

    @property
    def failed(self) -> list[dict[str, str]]:
        """The `label` and `error` of each cell that failed."""
        return [dict(failure) for failure in self._record.document["failed"]]

    @property
    def results(self) -> pd.DataFrame:
        """A row per cell, metric and slice."""
        facts = ("model", "leak", "dataset", "backbone", "seed")
        return pd.DataFrame(
            {"cell": label, **{fact: cell[fact] for fact in facts}, **result}
            for label, cell in zip(self._record.labels, self.cells, strict=True)
            for result in cell["results"]
        )

    @property
    def report(self) -> Path | None:
        """None if every cell failed."""
        return self._report.page if self._report else None

    @property
    def verdict(self) -> list[str]:
        return list(self._report.verdict) if self._report else []

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench sweep --json` prints."""
        return self._record.document | {
            "cells": self.cells,
            "audits": self.audits,
            "failed": self.failed,
            "verdict": self.verdict,
            "findings": self._report.to_dict() if self._report else None,
            "folder": str(self.folder),
            "report": str(self.report) if self.report else None,
            "mlflow_url": self._record.link,
        }

    def __repr__(self) -> str:
        done = len(self._record.cells) + len(self._record.audits)
        counts = f"{done} cells finished, {len(self.failed)} failed"
        return f"<Sweep of {self._record.document['name']}: {counts}>"
