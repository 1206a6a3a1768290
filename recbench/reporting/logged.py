"""A study's figures across its cells, as metrics of its own MLflow run."""

import re
import time
from collections.abc import Iterator

from mlflow.entities import Metric

from recbench.analysis.analysis import Analysis
from recbench.core.digests import digest
from recbench.model import metric_name
from recbench.store.server import Store
from recbench.store.workspace import Workspace

_LONGEST_PART = 50


def log_figures(analysis: Analysis, workspace: Workspace, run_id: str) -> None:
    client, now = Store(workspace).client, int(time.time() * 1000)
    known = client.get_run(run_id).data.metrics
    figures = {_name(parts): value for parts, value in _figures(analysis) if value is not None}
    # A rerun adds only what has changed.
    new = [Metric(name, y, now, 0) for name, y in figures.items() if known.get(name) != y]
    client.log_batch(run_id, new)


def _figures(analysis: Analysis) -> Iterator[tuple[tuple[str, ...], float | None]]:
    for setting, audits in analysis.audits.items():
        for audit in audits:
            yield ("parameters", audit.name), audit.parameters
            for each in (*audit.main("results"), *audit.main("tiers")):
                rows = " ".join(filter(None, [each["probe"], each["match"], each.get("tier")]))
                for measure in ("coverage", "chance"):
                    yield (measure, setting, rows, audit.name), each[measure]
    for score in analysis.accuracy:
        yield ("accuracy", score.setting, score.metric, score.condition.model), score.value
    for trend in analysis.trends:
        about = trend.setting, f"{trend.probe} {trend.match}", trend.against
        yield ("spearman", *about), trend.rho
        yield ("spearman_p", *about), trend.p


def _name(parts: tuple[str, ...]) -> str:
    words = ("_".join(re.findall(r"[\w.-]*\w", metric_name(part))) for part in parts)
    return "/".join(
        word if 0 < len(word) <= _LONGEST_PART else f"{word[:_LONGEST_PART]}_{digest(word)[:6]}"
        for word in words
    )
