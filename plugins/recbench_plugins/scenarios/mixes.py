"""The mixes of *Benchmark Leakage Trap*: benchmark rows plus records from six other domains."""

import numpy as np
import pandas as pd
from pydantic import Field

import recbench
from recbench.leakage import Leak, Record
from recbench_plugins.scenarios import _sources, _stand_ins


@recbench.register("scenario", "none")
class Nothing(recbench.Scenario):
    """Leaks nothing but trains both arms: any difference would be a fault of the harness."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak()


@recbench.register("scenario", "in-domain")
class InDomain(recbench.Scenario):
    """A tenth of the benchmark's rows, drawn from all three splits."""

    class Options(recbench.Scenario.Options):
        in_domain: float = Field(0.1, ge=0, le=1)
        """The share of each split's rows that leaks."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak(_sample(rows, self.options.in_domain, seed))


@recbench.register("scenario", "mixed")
class Mixed(recbench.Scenario):
    """The in-domain leak, plus as many records again from each of six other domains."""

    class Options(InDomain.Options):
        out_of_domain: float = Field(0.6, ge=0, le=10)
        """Records from the six other domains together, as a share of the benchmark's rows."""
        sources: str | None = None
        """A folder that holds the six real sources. Without one, generated stand-ins are used."""
        source_context: int = Field(2, gt=0)
        """How many items stand before the target in a real source's record."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        each = round(len(rows) * self.options.out_of_domain / len(_sources.SOURCES))
        return Leak(_sample(rows, self.options.in_domain, seed), *self._outside(each, seed))

    def _outside(self, each: int, seed: int) -> tuple[list[Record], str]:
        folder, length = self.options.sources, self.options.source_context
        if folder is None:
            made = (_stand_ins.records(name, each, seed) for name in _stand_ins.SOURCES)
            return [record for records in made for record in records], _stand_ins.NOTE
        drawn = [_sources.draw(name, folder, each, length, seed) for name in _sources.SOURCES]
        note = f"The out-of-domain records are real: {'; '.join(remark for _, remark in drawn)}."
        return [record for records, _ in drawn for record in records], note


def _sample(rows: pd.DataFrame, share: float, seed: int) -> list[int]:
    """The head of a shuffle of each split, so that a smaller leak lies within a larger one."""
    chosen: list[int] = []
    for part, own in rows.groupby("part"):
        random = np.random.default_rng(recbench.derive_seed(seed, "leaked rows", part))
        chosen += random.permutation(own.index)[: round(len(own) * share)].tolist()
    return chosen
