"""The contract of a scenario, for one task."""

from functools import cached_property

from recbench.core.errors import RunError
from recbench.core.options import Options
from recbench.leakage.choice import choose_leak
from recbench.leakage.record import checked
from recbench.leakage.scenario import Leak, Scenario
from recbench.leakage.templates import Labelled
from recbench.testing.findings import Runner
from recbench.testing.toy import toy_rows


class ScenarioContract:
    def __init__(self, plugin: type[Scenario], options: Options, task: str) -> None:
        self._plugin, self._options, self._task = plugin, options, task
        self._template = Labelled(Options())

    def run(self, runner: Runner) -> None:
        runner.in_turn(
            {
                "leak": lambda: self._first,
                "determinism": self._determinism,
                "no validation part": lambda: self._leak(with_validation=False),
            }
        )

    @cached_property
    def _first(self) -> Leak:
        return self._leak()

    def _determinism(self) -> None:
        if self._leak() != self._first:
            raise RunError(
                "It chose another leak from the same rows and seed. Draw only from a generator "
                "made from the seed that it is given."
            )

    def _leak(self, with_validation: bool = True) -> Leak:
        rows = toy_rows(self._task, with_validation)
        leak = choose_leak(self._plugin(self._options), rows, 0, self._template)
        for record in leak.outside:
            checked(record)
        return leak
