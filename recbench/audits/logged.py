"""What an audit's MLflow run holds."""

from collections import defaultdict

from recbench.backbones.given_adapter import unknown_rows
from recbench.core.options import flatten
from recbench.detection.options import AuditSettings
from recbench.results.audit import AuditResult
from recbench.results.headline import headline_data
from recbench.results.logged import NOTE, RunData, as_params, with_interval

_ASKED = ("probe", "strategy", "match")
# For each table: the fields that name a record, and its figures, of which the first has the `ci`.
_METRICS = {
    "results": (_ASKED, ("coverage", "chance", "excess", "failed")),
    "tiers": ((*_ASKED, "tier"), ("coverage",)),
    "controls": ((*_ASKED, "control"), ("coverage",)),
    "detectors": (("probe", "detector"), ("auroc",)),
    "calibration": (("probe", "method"), ("auroc", "recall")),
}


def params_of(settings: AuditSettings) -> dict[str, object]:
    """`audit.name` names no plugin, and so keeps its ending."""
    used = settings.used()
    used |= {"endpoint": settings.endpoint.params} if "endpoint" in used else {}
    return flatten(used.pop("audit"), "audit.") | as_params(used)


def run_data(result: AuditResult) -> RunData:
    """A calibration's doses are the steps of its curves."""
    curves = defaultdict[str, list[tuple[int, float]]](list)
    for table, (keys, figures) in _METRICS.items():
        prefix = "" if table == "results" else f"{table}/"
        for record in getattr(result, table):
            about = "_".join(getattr(record, key) for key in keys).replace("++", "-plus")
            values = with_interval(f"{figures[0]}/{about}", None, record.ci)
            values |= {f"{figure}/{about}": getattr(record, figure) for figure in figures}
            for name, value in values.items():
                if isinstance(value, int | float):
                    curves[prefix + name].append((getattr(record, "dose", 0), value))
    said = [*result.verdict, *([unknown_rows(result.adapter)] if result.adapter else [])]
    tags = {NOTE: "\n\n".join(said), "model_version": ", ".join(result.model_versions)}
    tags["flagged"] = str(result.flagged).lower()
    return headline_data(result, "audit") | RunData(metrics=curves, tags=tags)
