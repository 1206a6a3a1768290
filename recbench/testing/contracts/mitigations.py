"""The contract of a mitigation."""

from functools import cached_property, partial

import pandas as pd

from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.core.options import Options
from recbench.data.rows import FEATURES
from recbench.experiment.mitigating import apply_mitigation
from recbench.leakage.mitigation import Mitigation, Situation
from recbench.leakage.templates import benchmark_texts, in_domain_records
from recbench.testing.findings import Runner
from recbench.testing.toy import toy_rows


class MitigationContract:
    def __init__(self, plugin: type[Mitigation], options: Options) -> None:
        self._plugin, self._options = plugin, options

    def run(self, runner: Runner) -> None:
        runner.in_turn({"guard": lambda: self._first, "determinism": self._determinism})

    @cached_property
    def _first(self) -> tuple[list[bool], pd.DataFrame]:
        return self._guard()

    def _determinism(self) -> None:
        admitted, table = self._guard()
        if admitted != self._first[0] or not table.equals(self._first[1]):
            raise RunError("It answered differently for the same records, rows and scores.")

    def _guard(self) -> tuple[list[bool], pd.DataFrame]:
        rows = toy_rows("like")
        scored = rows.to_score()[FEATURES]
        times, texts = scored["timestamp"], partial(benchmark_texts, rows)
        situation = Situation("global-time", times.to_numpy(), True, True, times.median(), texts)
        mitigation = self._plugin(self._options, situation)
        records = in_domain_records(rows.table, "labelled", rows)
        scores, signal = generator(0, "toy scores").normal(0, 3, (2, len(scored)))
        signal = signal if mitigation.signal else None
        table = apply_mitigation(mitigation, scored, {"clean": scores}, signal)
        return [bool(mitigation.admit(record)) for record in records], table
