"""What follows the arms: statistics, the result, and its record."""

# SHIM: use recbench.results.files and recbench.results.evaluation
from recbench.results.evaluation import Evaluation
from recbench.results.files import CASES, MITIGATIONS, PREDICTIONS, REPORT, RESULT, ROWS

__all__ = [
    "CASES",
    "FORMAT",
    "MITIGATIONS",
    "PREDICTIONS",
    "REPORT",
    "RESULT",
    "ROWS",
    "Evaluation",
]
FORMAT = 1
