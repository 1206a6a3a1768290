"""Mitigations over seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from recbench.analysis.conditions import Condition, latest_by_seed
from recbench.analysis.effects import Effect, correct_tables
from recbench.analysis.measures import Sample
from recbench.metrics.measure import ChosenMetric
from recbench.metrics.mitigation import MitigationResult, effect_draws, share_removed
from recbench.metrics.seeds import over_seeds
from recbench.store.reading import StoredRun

_COUNTS = ("rows_kept", "seen_kept", "records_dropped")


@dataclass(frozen=True)
class Mitigated:
    condition: Condition
    mitigation: str
    metric: str
    seeds: int
    counts: dict[str, float]
    """`rows_kept`, `seen_kept` and `records_dropped` in a seed, on average."""
    effects: dict[str, Effect]
    """`inflation`, `remaining`, `removed` and `cost`. Those of a loss have their sign changed."""

    @property
    def share(self) -> float | None:
        removed, inflation = (self.effects[name].delta for name in ("removed", "inflation"))
        return share_removed(removed.value, inflation.value, inflation.ci)


def measure_mitigations(metrics: Mapping[Condition, Sequence[ChosenMetric]]) -> list[Mitigated]:
    found = [each for pair in metrics.items() for each in _of_condition(*pair)]
    # The inflation and what remains of it are shown, but the claims are about these two.
    correct_tables(each.effects[name] for each in found for name in ("removed", "cost"))
    return found


def _of_condition(condition: Condition, metrics: Sequence[ChosenMetric]) -> Iterator[Mitigated]:
    """A later run without a mitigation does not hide an earlier one that measured it."""
    measured = {each.metric for run in condition.stored for each in run.result.mitigations}
    for name in dict.fromkeys(name for run in condition.stored for name in _results(run)):
        runs = latest_by_seed(run for run in condition.stored if name in _results(run))
        counts = {k: float(np.mean([getattr(_results(r)[name], k) for r in runs])) for k in _COUNTS}
        sample = Sample(runs)
        mitigated = [run.mitigated[run.mitigated["mitigation"] == name] for run in runs]
        for metric in (metric for metric in metrics if metric.name in measured):
            pairs = zip(sample.tables, mitigated, strict=True)
            seeds = [effect_draws(metric, *pair, sample.weights) for pair in pairs]
            users, effects = round(np.mean([users for _, users in seeds])), {}
            for kind in seeds[0][0]:
                delta = over_seeds(np.array([draws[kind] for draws, _ in seeds]), users)
                rows = counts["rows_kept"]
                effects[kind] = Effect(condition, metric.name, kind, "mitigations", rows, delta)
            yield Mitigated(condition, name, metric.name, len(runs), counts, effects)


def _results(run: StoredRun) -> dict[str, MitigationResult]:
    return {result.mitigation: result for result in run.result.mitigations}
