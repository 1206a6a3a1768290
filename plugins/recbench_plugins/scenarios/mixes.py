"""The mixes of *Benchmark Leakage Trap*: benchmark rows plus records from six other domains."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

import recbench
from recbench.leakage import Leak, Record
from recbench_plugins.scenarios import _sources, _stand_ins

_IN_DOMAIN = "The share of each split's rows that leaks."
_OUT_OF_DOMAIN = "Records from other domains together, as a share of the benchmark's rows."
InShare = Annotated[float, Field(ge=0, le=1, description=_IN_DOMAIN)]
OutShare = Annotated[float, Field(ge=0, le=10, description=_OUT_OF_DOMAIN)]
Source = Literal["epinions", "lastfm", "mind", "amazon-sports", "amazon-beauty", "gowalla"]


@recbench.register("scenario", "none")
class Nothing(recbench.Scenario):
    """Leaks nothing but trains both arms: any difference would be a fault of the harness."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak()


@recbench.register("scenario", "in-domain")
class InDomain(recbench.Scenario):
    """A tenth of the benchmark's rows, drawn from all three splits."""

    class Options(recbench.Scenario.Options):
        in_domain: InShare = 0.1
        until: float | None = Field(None, ge=0, le=1)
        """Leak nothing later than this share of the test rows, by time."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak(self.sample(rows, seed))

    def sample(self, rows: pd.DataFrame, seed: int) -> list[int]:
        """The head of a shuffle of each split, so that a smaller leak lies within a larger one."""
        chosen: list[int] = []
        for part, own in rows[["part"]].groupby("part"):
            chosen += in_leak_order(own, part, seed)[: round(len(own) * self.options.in_domain)]
        if self.options.until is None:
            return chosen
        test_times = rows.loc[rows["part"] == "test", "timestamp"]
        in_time = rows["timestamp"] <= test_times.quantile(self.options.until, "lower")
        return [row for row in chosen if in_time[row]]


@recbench.register("scenario", "mixed")
class Mixed(InDomain):
    """The in-domain leak, plus as many records again from each of six other domains: 10 + 60."""

    class Options(InDomain.Options):
        out_of_domain: OutShare = 0.6
        only: Source | None = None
        """Take all those records from this one source."""
        sources: str | None = None
        """A folder that holds the real sources. Without one, generated stand-ins are used."""
        source_context: int = Field(2, gt=0)
        """How many items stand before the target in a real source's record."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        names = [self.options.only] if self.options.only else list(_sources.SOURCES)
        each = round(len(rows) * self.options.out_of_domain / len(names))
        return Leak(self.sample(rows, seed), *self._outside(names, each, seed))

    def _outside(self, names: list[str], each: int, seed: int) -> tuple[list[Record], str]:
        folder, length = self.options.sources, self.options.source_context
        if folder is None:
            made = (_stand_ins.records(name, each, seed) for name in names)
            return [record for records in made for record in records], _stand_ins.note(names)
        drawn = [_sources.draw(name, folder, each, length, seed) for name in names]
        note = f"The out-of-domain records are real: {'; '.join(remark for _, remark in drawn)}."
        return [record for records, _ in drawn for record in records], note


@recbench.register("scenario", "out-of-domain")
class OutOfDomain(Mixed):
    """Records from other domains, and no benchmark row: 0 + 60."""

    class Options(Mixed.Options):
        in_domain: InShare = 0.0


@recbench.register("scenario", "reduced")
class Reduced(Mixed):
    """Half of the mixed leak: 5 + 30."""

    class Options(Mixed.Options):
        in_domain: InShare = 0.05
        out_of_domain: OutShare = 0.3


@recbench.register("scenario", "increased")
class Increased(Mixed):
    """As many records as the mixed leak, with more of them benchmark rows: 25 + 45."""

    class Options(Mixed.Options):
        in_domain: InShare = 0.25
        out_of_domain: OutShare = 0.45


def in_leak_order(own: pd.DataFrame, part: str, seed: int) -> list[int]:
    random = np.random.default_rng(recbench.derive_seed(seed, "leaked rows", part))
    return list(random.permutation(own.index).tolist())
