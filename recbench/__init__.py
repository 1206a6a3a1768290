"""recbench: how much of a recommender's score is benchmark leakage?

The public API is what this package and `recbench.data`, `.leakage`, `.llm`, `.classic`,
`.metrics`, `.training` and `.testing` list in `__all__`. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from recbench.core.digests import derive_seed
from recbench.core.errors import InputError, RecbenchError, RunError
from recbench.core.options import Options
from recbench.core.registry import register
from recbench.data import Dataset
from recbench.detection.detector import Detector
from recbench.detection.probe import Probe
from recbench.leakage import LeakTemplate, Mitigation, Scenario
from recbench.metrics import Metric, UserMetric
from recbench.model import Context, Model, Range

if TYPE_CHECKING:
    from recbench.audits.api import audit
    from recbench.experiment.api import evaluate
    from recbench.experiment.parts import Parts, load_data
    from recbench.interop.contaminating import contaminate
    from recbench.interop.deduplicating import deduplicate
    from recbench.interop.difference import compare
    from recbench.interop.exporting import export
    from recbench.interop.scoring import score
    from recbench.outcomes.audit import Audit
    from recbench.outcomes.difference import Difference
    from recbench.outcomes.evaluation import Evaluation
    from recbench.outcomes.inspection import Inspection
    from recbench.outcomes.listing import list_runs
    from recbench.outcomes.loading import load
    from recbench.outcomes.screening import Screening
    from recbench.outcomes.sweep import Sweep
    from recbench.reporting.api import build_report
    from recbench.reporting.report import Report
    from recbench.screening.api import screen
    from recbench.studies.api import sweep

__all__ = [
    "Audit",
    "Context",
    "Dataset",
    "Detector",
    "Difference",
    "Evaluation",
    "InputError",
    "Inspection",
    "LeakTemplate",
    "Metric",
    "Mitigation",
    "Model",
    "Options",
    "Parts",
    "Probe",
    "Range",
    "RecbenchError",
    "Report",
    "RunError",
    "Scenario",
    "Screening",
    "Sweep",
    "UserMetric",
    "audit",
    "build_report",
    "compare",
    "contaminate",
    "deduplicate",
    "derive_seed",
    "evaluate",
    "export",
    "list_runs",
    "load",
    "load_data",
    "register",
    "score",
    "screen",
    "sweep",
]

# No entry point leads to these two plugins: the data set `file` and the leak `ready`.
importlib.import_module("recbench.data.own")
importlib.import_module("recbench.leakage.ready")

# Loaded on demand, which keeps reporting code out of the key of every plugin's stages.
_ON_DEMAND = """experiment.api audits.api screening.api reporting.api studies.api interop.exporting
interop.scoring interop.difference interop.contaminating interop.deduplicating
experiment.parts outcomes.inspection outcomes.listing outcomes.loading"""


def __getattr__(name: str) -> Any:
    for module in _ON_DEMAND.split() if name in __all__ else ():
        if found := getattr(importlib.import_module(f"recbench.{module}"), name, None):
            return found
    raise AttributeError(f"module 'recbench' has no attribute '{name}'")
