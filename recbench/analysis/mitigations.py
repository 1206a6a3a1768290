"""Mitigations over seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recbench.analysis.conditions import Condition, latest_by_seed
from recbench.analysis.effects import Effect, corrected, drawn
from recbench.metrics.comparison import METRICS
from recbench.metrics.mitigation import effect_draws, share_removed
from recbench.metrics.seeds import CLAIM_SEEDS, over_seeds
from recbench.store.reading import StoredRun

_COUNTS = ("rows_kept", "seen_kept", "records_dropped")


@dataclass(frozen=True)
class Mitigated:
    condition: Condition
    mitigation: str
    metric: str
    counts: dict[str, float]
    """`rows_kept`, `seen_kept` and `records_dropped` in a seed, on average."""
    effects: dict[str, Effect]
    """`inflation`, `remaining`, `removed` and `cost`."""

    @property
    def seeds(self) -> int:
        return len(self.effects["cost"].delta.per_seed)

    @property
    def share(self) -> float | None:
        removed, inflation = (self.effects[name].delta for name in ("removed", "inflation"))
        return share_removed(removed.value, inflation.value, inflation.ci)

    def to_dict(self) -> dict[str, Any]:
        row = self.condition.names() | {"mitigation": self.mitigation, "metric": self.metric}
        row |= {"seeds": self.seeds, "first_look": self.seeds < CLAIM_SEEDS, **self.counts}
        for name, effect in self.effects.items():
            figures = effect.to_dict()
            row[name] = figures["delta"]
            row |= {
                f"{name}_{k}": figures[k] for k in ("ci_low", "ci_high", "p_holm", "detectable")
            }
        return row | {"share": self.share}


def measure_mitigations(conditions: Sequence[Condition]) -> list[Mitigated]:
    found = [each for condition in conditions for each in _of_condition(condition)]
    # The inflation and what remains of it are shown, but the claims are about these two.
    tested = ("removed", "cost")
    adjusted = iter(corrected([each.effects[name] for each in found for name in tested]))
    return [
        replace(each, effects=each.effects | {name: next(adjusted) for name in tested})
        for each in found
    ]


def _of_condition(condition: Condition) -> Iterator[Mitigated]:
    """A later run without a mitigation does not hide an earlier one that measured it."""
    for name in dict.fromkeys(name for run in condition.stored for name in _results(run)):
        runs = latest_by_seed(run for run in condition.stored if name in _results(run))
        counts = {k: float(np.mean([_results(run)[name][k] for run in runs])) for k in _COUNTS}
        tables, weights = drawn(runs)
        guarded = [run.mitigated[run.mitigated["mitigation"] == name] for run in runs]
        for metric in METRICS:
            seeds = [
                effect_draws(metric, *own, weights) for own in zip(tables, guarded, strict=True)
            ]
            users, effects = round(np.mean([users for _, users in seeds])), {}
            for kind in seeds[0][0]:
                delta = over_seeds(np.array([draws[kind] for draws, _ in seeds]), users)
                rows = counts["rows_kept"]
                effects[kind] = Effect(condition, metric, kind, "guards", rows, None, None, delta)
            yield Mitigated(condition, name, metric, counts, effects)


def _results(run: StoredRun) -> dict[str, dict[str, Any]]:
    return {result["mitigation"]: result for result in run.document.get("mitigations", [])}
