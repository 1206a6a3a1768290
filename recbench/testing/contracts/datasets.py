"""The contract of a data set."""

from recbench.core.errors import RunError
from recbench.data.options import SplitOptions
from recbench.data.splits import split_events
from recbench.data.table import Interactions
from recbench.testing.contracts.contract import Contract


class DatasetContract(Contract):
    checks = ("load", "determinism", "split")

    def load(self) -> None:
        self._first = self._loaded()

    def determinism(self) -> None:
        first, second = self._first, self._loaded()
        if second.key != first.key:
            raise RunError("A second load gave other interactions or titles.")
        if not second.events.equals(first.events):
            raise RunError("A second load gave its rows in another order, or in other parts.")

    def split(self) -> None:
        has_default = not {"part", "timestamp"}.isdisjoint(self._first.events)
        options = SplitOptions(name=None if has_default else "file-order")
        split = split_events(self._first, options, None, self.plugin.name)
        for part in ("train", "test"):
            if not split.warmth[part]["rows"]:
                raise RunError(f"The split {split.options.name} leaves no {part} rows.")

    def _loaded(self) -> Interactions:
        data: object = self.plugin(self.options).load()
        if not isinstance(data, Interactions):
            raise RunError(f"It must return recbench.data.Interactions, not {type(data).__name__}.")
        return data
