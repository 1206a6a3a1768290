"""An audit's folder and its MLflow run."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from typing import Any

import pandas as pd
from mlflow.entities import Metric, Param, RunTag

from recbench.audits.outcome import DOCUMENT, FORMAT, REPLIES
from recbench.audits.target import AuditTarget
from recbench.core.options import flatten
from recbench.experiment.files import write_settings, write_table
from recbench.experiment.outcome import REPORT
from recbench.model import metric_name
from recbench.reporting.views.audit.page import write_audit_page
from recbench.store.publishing import new_folder
from recbench.store.recording import Recording
from recbench.store.server import LONGEST_TEXT, fresh_name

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
    """Opens the run with its parameters, and stores and logs its result."""

    def __init__(self, target: AuditTarget, runs: Recording, cell: str | None) -> None:
        self._runs, self._store, self._name = runs, runs.store, cell or fresh_name()
        self.folder = runs.workspace.results / f"{self._name}-audit"
        self._store.forget(self._name)
        tags = {"arm": "audit", "pair": self._name, "recbench.format": str(FORMAT)}
        self._run = runs.open(f"audit {target.name}"[:200], tags)
        settings = flatten(target.used_settings).items()
        given = ((name, value) for name, value in settings if value is not None)
        parameters = [Param(re.sub(_NAMED, r"\1", name), str(value)) for name, value in given]
        self._store.client.log_batch(self._run, params=parameters)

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
        with new_folder(folder) as unfinished:
            for name, table in tables.items():
                write_table(table, unfinished / name)
            write_settings(document["settings"], unfinished)
            write_audit_page(json.loads(text), unfinished)
            (unfinished / DOCUMENT).write_text(text, encoding="utf-8")
        tags = {
            "mlflow.note.content": "\n\n".join(document["verdict"]),
            "model_version": ", ".join(document["model_versions"]),
            "flagged": str(document["flagged"]).lower(),
        }
        with self._runs.logging(folder):
            self._store.add_files(self._run, *folder.iterdir())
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
