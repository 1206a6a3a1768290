"""What `evaluate` returns, and what `--json` prints."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.cache.stages import Stage
from recbench.core.timing import Timing
from recbench.reporting import wording
from recbench.reporting.views.summary import Summary

FORMAT = 1
RESULT, REPORT, CASES = "result.json", "report.html", "cases.json"
PREDICTIONS, ROWS, MITIGATIONS = "predictions.parquet", "rows.parquet", "mitigations.parquet"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A finished evaluation. Its files lie in `folder`."""

    predictions: pd.DataFrame
    """A row per test row: `user_id, item_id, label, exposure, clean, dirty, baseline`."""
    folder: Path
    _summary: Summary
    _run_ids: dict[str, str]
    _mlflow_url: str
    _stages: Sequence[Stage]
    _timings: Sequence[Timing] = ()

    @property
    def results(self) -> pd.DataFrame:
        """A row per metric and slice, with the columns of `results` in the JSON document."""
        return pd.DataFrame(self.to_dict()["results"])

    @property
    def exposure_effects(self) -> pd.DataFrame:
        """Δseen − Δunseen for each metric."""
        return pd.DataFrame(self.to_dict()["exposure_effects"])

    @property
    def verdict(self) -> str:
        return wording.verdict(self._summary)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench eval --json` prints."""
        summary, settings = self._summary, self._summary.settings
        document = {
            "format": FORMAT,
            "model": settings.model.name,
            "dataset": settings.dataset.name,
            "leak": settings.leak.name,
            "task": settings.task.name,
            "channel": summary.leak.channel if summary.leak else None,
            "reseeded": bool(summary.leak and summary.leak.reseeds),
            "seed": settings.seed,
            "device": summary.device,
            "rows": summary.rows,
            "split": settings.split.name,
            "warmth": summary.warmth,
            "leaked_rows": summary.leak.rows if summary.leak else None,
            "leak_records": summary.leak.records if summary.leak else None,
            **asdict(summary.comparison),
            "mitigations": [asdict(result) for result in summary.mitigations],
            "verdict": self.verdict,
            "notes": summary.notes,
            "truncated": summary.truncated,
            "lists": summary.lists,
            "predictions": str(self.folder / PREDICTIONS),
            "report": str(self.report),
            "mlflow": {arm: self._run_ids.get(arm) for arm in ("clean", "dirty")},
            "mlflow_url": self._mlflow_url,
            "fingerprint": summary.fingerprint,
            "data_key": summary.data_key,
            "protocol": summary.protocol,
            "search": summary.search,
            "backbone": summary.backbone,
            "backbone_revision": summary.revision,
            "endpoint": _endpoint(summary),
            "ready_backbone": summary.leak.ready_backbone if summary.leak else None,
            "stages": [{"name": s.name, "key": s.key, "reused": s.reused} for s in self._stages],
            "timings": [asdict(timing) for timing in self._timings],
            "settings": settings.model_dump(mode="json"),
            "versions": summary.versions,
        }
        return dict(json.loads(json.dumps(document, allow_nan=False)))

    def __repr__(self) -> str:
        return f"<Evaluation of {wording.title(self._summary)}: {self.verdict}>"


def _endpoint(summary: Summary) -> dict[str, Any] | None:
    url, model = summary.settings.endpoint.url, summary.settings.endpoint.model
    return {"url": url, "model": model, "versions": list(summary.served)} if url else None
