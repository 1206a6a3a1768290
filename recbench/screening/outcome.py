"""What `screen` returns and stores: its folder, its MLflow run, and what `--json` prints."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.cache.code import library_versions
from recbench.core.options import flatten
from recbench.experiment.files import write_table
from recbench.screening.finding import Finding
from recbench.store.publishing import new_folder
from recbench.store.recording import Recording
from recbench.store.server import LONGEST_TEXT, Store, fresh_name

FORMAT = 1
DOCUMENT, ROWS = "screening.json", "screened-rows.parquet"


@dataclass(frozen=True, repr=False)
class Screening:
    """A finished screen. Its files lie in `folder`."""

    folder: Path
    _finding: Finding
    _run_id: str
    _mlflow_url: str

    @property
    def rows(self) -> pd.DataFrame:
        """A row per scored row: `user_id, item_id, label, popularity, known, score`, and unless
        the screen abstained, `suspicion, stratum, flagged`."""
        return self._finding.rows.copy()

    @property
    def results(self) -> pd.DataFrame:
        """A row per metric and slice, with the columns of `results` in the JSON document."""
        return pd.DataFrame(self.to_dict()["results"])

    @property
    def verdict(self) -> str:
        return self._finding.verdict

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench screen --json` prints."""
        finding, experiment = self._finding, self._finding.experiment
        settings = experiment.settings
        assert experiment.backbone
        document = {
            "format": FORMAT,
            "model": settings.model.name,
            "dataset": settings.dataset.name,
            "backbone": experiment.backbone.source,
            "backbone_revision": experiment.backbone.revision,
            "screen": finding.options.model_dump(),
            "status": finding.status,
            "counts": finding.counts,
            "shares": finding.shares,
            "results": [asdict(result) for result in finding.results],
            "verdict": self.verdict,
            "notes": finding.notes,
            "screened_rows": str(self.folder / ROWS),
            "mlflow_run": self._run_id,
            "mlflow_url": self._mlflow_url,
            "device": experiment.device.description,
            "fingerprint": experiment.interactions.fingerprint,
            "settings": settings.model_dump(mode="json"),
            "versions": library_versions(),
        }
        return dict(json.loads(json.dumps(document, allow_nan=False)))

    def __repr__(self) -> str:
        return f"<Screening: {self.verdict}>"


class ScreenRecord:
    """Opens the run, and stores and logs its result."""

    def __init__(self, model: str, runs: Recording) -> None:
        self._runs, name = runs, fresh_name()
        tags = {"arm": "screen", "screen": name, "recbench.format": str(FORMAT)}
        self._run, self._link = runs.open(f"screen {model}", tags), runs.store.link("screen", name)
        self._folder = runs.workspace.results / f"{name}-screen-{model}".replace(":", "-")

    def store(self, finding: Finding) -> Screening:
        screening = Screening(self._folder, finding, self._run, self._link)
        document = screening.to_dict()
        with new_folder(self._folder) as unfinished:
            write_table(finding.rows, unfinished / ROWS)
            (unfinished / DOCUMENT).write_text(json.dumps(document, indent=2), encoding="utf-8")
        with self._runs.logging(self._folder):
            self._runs.store.add_files(self._run, *self._folder.iterdir())
            _log(document, self._runs.store)
        return screening


def _log(document: dict[str, Any], store: Store) -> None:
    from mlflow.entities import Metric, Param, RunTag

    figures = flatten({name: document[name] for name in ("counts", "shares")})
    for result in document["results"]:
        name = f"{result['metric']}_{result['slice']}"
        low, high = result["ci"] or (None, None)
        figures |= {name: result["score"], f"{name}_ci_low": low, f"{name}_ci_high": high}
    asked = flatten(document["settings"] | {"screen": document["screen"]})
    note, now = " ".join([document["verdict"], *document["notes"]]), int(time.time() * 1000)
    store.client.log_batch(
        document["mlflow_run"],
        [Metric(name, value, now, 0) for name, value in figures.items() if value is not None],
        [Param(k.removesuffix(".name"), str(v)) for k, v in asked.items() if v not in (None, [])],
        [RunTag("status", document["status"]), RunTag("mlflow.note.content", note[:LONGEST_TEXT])],
    )
