"""A comparison of two arms."""

from recbench.outcomes.base import Outcome
from recbench.reporting.blocks import Section
from recbench.reporting.views.compare import compare_view
from recbench.reporting.views.plots import difference_figure
from recbench.results.interop import CompareResult


class Difference(Outcome[str]):
    """B − A on the same rows, with intervals."""

    _result: CompareResult

    def _view(self) -> Section:
        return compare_view(self._result)

    def _plots(self) -> Section:
        return Section("", [difference_figure(self._result)])
