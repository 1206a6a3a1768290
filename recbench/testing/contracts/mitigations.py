"""The contract of a mitigation."""

from functools import partial

import pandas as pd

from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.data.rows import FEATURES
from recbench.experiment.mitigations import apply_mitigation
from recbench.leakage.mitigation import Situation
from recbench.leakage.templates import benchmark_texts, in_domain_records
from recbench.testing.contracts.contract import Contract
from recbench.testing.toy import toy_rows


class MitigationContract(Contract):
    checks = ("guard", "determinism")

    def guard(self) -> None:
        self._first = self._mitigated()

    def determinism(self) -> None:
        admitted, table = self._mitigated()
        if admitted != self._first[0] or not table.equals(self._first[1]):
            raise RunError("It answered differently for the same records, rows and scores.")

    def _mitigated(self) -> tuple[list[bool], pd.DataFrame]:
        rows = toy_rows("like")
        scored = rows.to_score()[FEATURES]
        times, texts = scored["timestamp"], partial(benchmark_texts, rows)
        situation = Situation("global-time", times.to_numpy(), True, True, times.median(), texts)
        mitigation = self.plugin(self.options, situation)
        records = in_domain_records(rows.table, "labelled", rows)
        scores, signal = generator(0, "toy scores").normal(0, 3, (2, len(scored)))
        signal = signal if mitigation.signal else None
        table = apply_mitigation(mitigation, scored, {"clean": scores}, signal)
        return [bool(mitigation.admit(record)) for record in records], table
