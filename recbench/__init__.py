"""recbench: how much of a recommender's score is benchmark leakage?

The public API is what this package and `recbench.data`, `.leakage`, `.llm`, `.classic`,
`.training` and `.testing` list in `__all__`. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from recbench.data import Dataset
from recbench.errors import InputError, RecbenchError, RunError
from recbench.leakage import Scenario
from recbench.model import Context, Model, Range
from recbench.options import Options
from recbench.registry import register
from recbench.stages.digests import derive_seed

if TYPE_CHECKING:
    from recbench.outside import Difference, compare, export, score
    from recbench.runs import Evaluation, evaluate

__all__ = [
    "Context",
    "Dataset",
    "Difference",
    "Evaluation",
    "InputError",
    "Model",
    "Options",
    "Range",
    "RecbenchError",
    "RunError",
    "Scenario",
    "compare",
    "derive_seed",
    "evaluate",
    "export",
    "register",
    "score",
]


def __getattr__(name: str) -> Any:
    # Loaded on demand, which keeps reporting code out of the key of every plugin's stages.
    if name in ("Evaluation", "evaluate"):
        return getattr(importlib.import_module("recbench.runs"), name)
    if name in ("Difference", "compare", "export", "score"):
        return getattr(importlib.import_module("recbench.outside"), name)
    raise AttributeError(f"module 'recbench' has no attribute '{name}'")
