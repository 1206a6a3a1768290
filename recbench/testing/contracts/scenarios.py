"""The contract of a scenario, for one task."""

from recbench.core.errors import RunError
from recbench.core.options import Options
from recbench.leakage.choice import choose_leak
from recbench.leakage.record import checked
from recbench.leakage.scenario import Leak
from recbench.leakage.templates import Labelled
from recbench.testing.contracts.contract import Contract
from recbench.testing.toy import toy_rows


class ScenarioContract(Contract):
    checks = ("leak", "determinism", "no validation part")

    def leak(self) -> None:
        self._first = self._chosen()

    def no_validation_part(self) -> None:
        self._chosen(with_validation=False)

    def determinism(self) -> None:
        if self._chosen() != self._first:
            raise RunError(
                "It chose another leak from the same rows and seed. Draw only from a generator "
                "made from the seed that it is given."
            )

    def _chosen(self, with_validation: bool = True) -> Leak:
        rows = toy_rows(self.task, with_validation)
        leak = choose_leak(self.plugin(self.options), rows, 0, Labelled(Options()))
        for record in leak.outside:
            checked(record)
        return leak
