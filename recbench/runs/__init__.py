"""Running an evaluation from end to end, and recording it."""

from recbench.runs.api import evaluate
from recbench.runs.outcome import Evaluation

__all__ = ["Evaluation", "evaluate"]
