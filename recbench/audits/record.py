"""An audit's folder and its MLflow run."""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from types import TracebackType
from typing import Any, Self

import pandas as pd
from mlflow.entities import Metric, Param, RunTag

from recbench.audits.outcome import DOCUMENT, FORMAT, REPLIES
from recbench.audits.subject import Subject
from recbench.findings.audit_page import write_audit_page
from recbench.model import metric_name
from recbench.options import flatten
from recbench.runs.files import write_settings, write_table
from recbench.runs.outcome import REPORT
from recbench.runs.server import LONGEST_TEXT, Store, fresh_name
from recbench.runs.workspace import Workspace

_NAMED = r"^(backbone|dataset)\.name$"
# For each list of the document: the keys that name a record, and its figures.
_METRICS = {
    "results": (("probe", "strategy", "match"), ("coverage", "chance", "excess", "failed")),
    "tiers": (("probe", "strategy", "match", "tier"), ("coverage",)),
    "controls": (("probe", "strategy", "match", "control"), ("coverage",)),
    "detectors": (("probe", "detector"), ("auroc",)),
    "calibration": (("probe", "method"), ("auroc", "recall")),
}


class AuditRecord:
    """Opens the run with its parameters, and closes it as finished, failed or killed."""

    def __init__(self, subject: Subject, workspace: Workspace, cell: str | None) -> None:
        self._subject, self._store, self._name = subject, Store(workspace), cell or fresh_name()
        self.folder = workspace.results / f"{self._name}-audit"

    def __enter__(self) -> Self:
        self._store.forget(self._name)
        tags = {"arm": "audit", "pair": self._name, "recbench.format": str(FORMAT)}
        self._run = self._store.create_run(f"audit {self._subject.name}"[:200], tags)
        settings = flatten(self._subject.used_settings).items()
        given = ((name, value) for name, value in settings if value is not None)
        parameters = [Param(re.sub(_NAMED, r"\1", name), str(value)) for name, value in given]
        self._store.client.log_batch(self._run, params=parameters)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._store.close(self._run, error)

    def store(self, document: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        folder, program = self.folder, os.environ.get("RECBENCH_COMMAND", "recbench")
        places = {
            "command": shlex.join([program, "audit", "--config", str(folder / "config.yaml")]),
            "replies": str(folder / REPLIES),
            "report": str(folder / REPORT),
            "mlflow_run": self._run,
            "mlflow_url": self._store.link("pair", self._name),
        }
        text = json.dumps(document | places, indent=2, allow_nan=False)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, table in tables.items():
            write_table(table, folder / name)
        write_settings(document["settings"], folder)
        write_audit_page(json.loads(text), folder)
        (folder / DOCUMENT).write_text(text, encoding="utf-8")
        tags = {
            "mlflow.note.content": "\n\n".join(document["verdict"]),
            "model_version": ", ".join(document["model_versions"]),
            "flagged": str(document["flagged"]).lower(),
        }
        self._store.client.log_artifacts(self._run, str(folder))
        self._store.client.log_batch(
            self._run,
            list(_metrics(document)),
            tags=[RunTag(name, value[:LONGEST_TEXT]) for name, value in tags.items()],
        )


def _metrics(document: dict[str, Any]) -> Iterator[Metric]:
    """A calibration's doses are the steps of its curves."""
    now = int(time.time() * 1000)
    for table, (keys, figures) in _METRICS.items():
        prefix = "" if table == "results" else f"{table}/"
        for record in document[table]:
            about = "_".join(record[key] for key in keys).replace("++", "-plus").replace(":", "-")
            values = {f"{figure}/{about}": record[figure] for figure in figures}
            ends = zip(("low", "high"), record["ci"] or (), strict=False)
            values |= {f"{figures[0]}/{about}_ci_{end}": value for end, value in ends}
            for name, value in values.items():
                if value is not None:
                    yield Metric(metric_name(prefix + name), value, now, record.get("dose", 0))
