"""Mitigations over seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recbench.evaluation.comparison import METRICS
from recbench.evaluation.mitigation import effect_draws, share_removed
from recbench.evaluation.seeds import over_seeds
from recbench.findings.conditions import Condition
from recbench.findings.effects import Effect, corrected, drawn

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
    def share(self) -> float | None:
        removed, inflation = (self.effects[name].delta for name in ("removed", "inflation"))
        return share_removed(removed.value, inflation.value, inflation.ci)

    def to_dict(self) -> dict[str, Any]:
        row = self.condition.names() | {"mitigation": self.mitigation, "metric": self.metric}
        row |= {"seeds": len(self.effects["cost"].delta.per_seed), **self.counts}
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
    stored = [run.document.get("mitigations", []) for run in condition.runs]
    if not (names := dict.fromkeys(result["mitigation"] for own in stored for result in own)):
        return
    tables, weights = drawn(condition)
    for name in names:
        seeds = [
            (table, run.mitigated[run.mitigated["mitigation"] == name])
            for table, run in zip(tables, condition.runs, strict=True)
            if run.mitigated is not None and (run.mitigated["mitigation"] == name).any()
        ]
        results = [result for own in stored for result in own if result["mitigation"] == name]
        counts = {key: float(np.mean([result[key] for result in results])) for key in _COUNTS}
        for metric in METRICS:
            draws, users = zip(*(effect_draws(metric, *own, weights) for own in seeds), strict=True)
            effects = {}
            for kind in draws[0]:
                delta = over_seeds(np.array([own[kind] for own in draws]), round(np.mean(users)))
                size = counts["rows_kept"]
                effects[kind] = Effect(
                    condition, metric, kind, "mitigations", size, None, None, delta
                )
            yield Mitigated(condition, name, metric, counts, effects)
