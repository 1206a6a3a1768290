"""A leak's effect over seeds: for each condition, metric and slice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from recbench.analysis.conditions import Condition
from recbench.analysis.measures import DRAWS, Metric, OwnSlice, slices_of
from recbench.core.arrays import Floats
from recbench.metrics.comparison import with_draws
from recbench.metrics.seeds import CLAIM_SEEDS, SMALLEST_SLICE, Estimate, holm, over_seeds
from recbench.store.reading import StoredRun

EXPOSURE = "exposure"
LEVEL = 0.05


@dataclass(frozen=True)
class Effect:
    condition: Condition
    metric: str
    slice: str
    family: str
    """Effects with the same family and metric stand in one table, and are corrected together."""
    rows: float
    """In a seed, on average."""
    clean: float | None
    dirty: float | None
    delta: Estimate
    p_holm: float | None = None
    arms: dict[str, Floats] = field(default_factory=dict, repr=False)
    """Seeds × draws of users, for each arm."""

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL

    @property
    def is_small(self) -> bool:
        return self.delta.ci not in (None, (0, 0)) and self.delta.users < SMALLEST_SLICE

    def to_dict(self) -> dict[str, Any]:
        delta = self.delta
        low, high = delta.ci or (None, None)
        return self.condition.names() | {
            "metric": self.metric,
            "slice": self.slice,
            "seeds": len(delta.per_seed),
            "first_look": len(delta.per_seed) < CLAIM_SEEDS,
            "rows": self.rows,
            "users": delta.users,
            "small_slice": self.is_small,
            "clean": self.clean,
            "dirty": self.dirty,
            "delta": delta.value,
            "ci_low": low,
            "ci_high": high,
            "p": delta.p,
            "p_holm": self.p_holm,
            "detectable": delta.detectable,
        }


def drawn(runs: Sequence[StoredRun]) -> tuple[list[pd.DataFrame], Floats]:
    """Each seed's rows, and the draws of users. All runs on the same rows get the same draws."""
    first, weights = with_draws(runs[0].table, DRAWS, seed=0)
    return [run.table.assign(user=first["user"]) for run in runs], weights


def measure_effects(
    condition: Condition, metrics: Sequence[Metric], own_slices: Mapping[str, OwnSlice]
) -> Iterator[Effect]:
    tables, weights = drawn(condition.runs)
    sliced = [slices_of(table, condition.ranks, own_slices) for table in tables]
    families = dict(zip((EXPOSURE, "slices"), zip(*sliced, strict=True), strict=True))
    for metric in metrics:
        found = {}
        for family, masks in families.items():
            for name in _worth_showing(masks):
                rows = [
                    t[own.get(name, t["user"] < 0)] for t, own in zip(tables, masks, strict=True)
                ]
                arms = {
                    arm: np.array([metric.draws(each, arm, weights) for each in rows])
                    for arm in ("clean", "dirty")[: 1 + condition.has_leak]
                }
                users = [metric.users(each) for each in rows]
                size = float(np.mean([len(each) for each in rows]))
                found[name] = effect_of(condition, metric.name, name, family, size, arms, users)
        yield from found.values()
        if "seen" in found and "unseen" in found:
            yield _exposure(found["seen"], found["unseen"])


def effect_of(
    condition: Condition,
    metric: str,
    name: str,
    family: str,
    rows: float,
    arms: dict[str, Floats],
    users: Sequence[int],
) -> Effect:
    dirty = arms.get("dirty", np.full_like(arms["clean"], np.nan))
    delta = over_seeds(dirty - arms["clean"], round(float(np.mean(users))))
    levels = level_of(arms["clean"]), level_of(dirty)
    return Effect(condition, metric, name, family, rows, *levels, delta, arms=arms)


def level_of(draws: Floats) -> float | None:
    mean = float(draws[:, 0].mean())
    return None if np.isnan(mean) else mean


def corrected(effects: Sequence[Effect]) -> list[Effect]:
    """Holm's correction, across each table."""
    tables: dict[tuple[str, str], list[int]] = {}
    for place, effect in enumerate(effects):
        tables.setdefault((effect.family, effect.metric), []).append(place)
    adjusted: dict[int, float | None] = {}
    for places in tables.values():
        adjusted |= dict(zip(places, holm([effects[at].delta.p for at in places]), strict=True))
    return [replace(effect, p_holm=adjusted[place]) for place, effect in enumerate(effects)]


def _worth_showing(masks: Sequence[Mapping[str, pd.Series]]) -> list[str]:
    """With nothing seen, the unseen rows would only repeat all rows."""
    names = dict.fromkeys(name for own in masks for name in own)
    if not any(own["seen"].any() for own in masks if "seen" in own):
        return [name for name in names if name not in ("seen", "unseen")]
    return list(names)


def _exposure(seen: Effect, unseen: Effect) -> Effect:
    first, second = (each.arms["dirty"] - each.arms["clean"] for each in (seen, unseen))
    delta = over_seeds(first - second, min(seen.delta.users, unseen.delta.users))
    return replace(seen, slice=EXPOSURE, clean=None, dirty=None, delta=delta, arms={})
