"""recbench: how much of a recommender's score is benchmark leakage?

The public API is what this package and `recbench.data`, `.leakage`, `.llm`, `.classic`,
`.training` and `.testing` list in `__all__`. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from recbench.data import Dataset
from recbench.errors import InputError, RecbenchError, RunError
from recbench.leakage import Mitigation, Scenario
from recbench.model import Context, Model, Range
from recbench.options import Options
from recbench.probing.probe import Probe
from recbench.registry import register
from recbench.stages.digests import derive_seed

if TYPE_CHECKING:
    from recbench.audits import Audit, audit
    from recbench.findings import Report, build_report
    from recbench.outside import Difference, compare, contaminate, deduplicate, export, score
    from recbench.runs import Evaluation, evaluate
    from recbench.screening import Screening, screen
    from recbench.studies import Sweep, sweep

__all__ = [
    "Audit",
    "Context",
    "Dataset",
    "Difference",
    "Evaluation",
    "InputError",
    "Mitigation",
    "Model",
    "Options",
    "Probe",
    "Range",
    "RecbenchError",
    "Report",
    "RunError",
    "Scenario",
    "Screening",
    "Sweep",
    "audit",
    "build_report",
    "compare",
    "contaminate",
    "deduplicate",
    "derive_seed",
    "evaluate",
    "export",
    "register",
    "score",
    "screen",
    "sweep",
]

# Loaded on demand, which keeps reporting code out of the key of every plugin's stages.
_ON_DEMAND = {
    "runs": ("Evaluation", "evaluate"),
    "outside": ("Difference", "compare", "contaminate", "deduplicate", "export", "score"),
    "findings": ("Report", "build_report"),
    "screening": ("Screening", "screen"),
    "audits": ("Audit", "audit"),
    "studies": ("Sweep", "sweep"),
}


def __getattr__(name: str) -> Any:
    for package, names in _ON_DEMAND.items():
        if name in names:
            return getattr(importlib.import_module(f"recbench.{package}"), name)
    raise AttributeError(f"module 'recbench' has no attribute '{name}'")
