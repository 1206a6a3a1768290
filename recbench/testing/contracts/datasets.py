"""The contract of a data set."""

from functools import cached_property

from recbench.core.errors import RunError
from recbench.core.options import Options
from recbench.data.options import SplitOptions
from recbench.data.splits import split_events
from recbench.data.table import Dataset, Interactions
from recbench.testing.findings import Runner


class DatasetContract:
    def __init__(self, plugin: type[Dataset], options: Options) -> None:
        self._plugin, self._options = plugin, options

    def run(self, runner: Runner) -> None:
        runner.in_turn(
            {"load": lambda: self._first, "determinism": self._determinism, "split": self._split}
        )

    @cached_property
    def _first(self) -> Interactions:
        return self._load()

    def _determinism(self) -> None:
        first, second = self._first, self._load()
        if second.key != first.key:
            raise RunError("A second load gave other interactions or titles.")
        if not second.events.equals(first.events):
            raise RunError("A second load gave its rows in another order, or in other parts.")

    def _split(self) -> None:
        has_default = not {"part", "timestamp"}.isdisjoint(self._first.events)
        options = SplitOptions(name=None if has_default else "file-order")
        split = split_events(self._first, options, None, self._plugin.name)
        for part in ("train", "test"):
            if not split.warmth[part]["rows"]:
                raise RunError(f"The split {split.options.name} leaves no {part} rows.")

    def _load(self) -> Interactions:
        data: object = self._plugin(self._options).load()
        if not isinstance(data, Interactions):
            raise RunError(f"It must return recbench.data.Interactions, not {type(data).__name__}.")
        return data
