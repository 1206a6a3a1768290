"""A comparison of two arms."""

from recbench.outcomes.base import Outcome
from recbench.results.interop import CompareResult


class Difference(Outcome[str]):
    """B − A on the same rows, with intervals."""

    _result: CompareResult
