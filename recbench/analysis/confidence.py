"""How sure an LLM recommender is, and how much its backbone can recite."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recbench.analysis.conditions import Condition
from recbench.analysis.effects import Effect, drawn, effect_of
from recbench.analysis.leaderboards import ARMS
from recbench.analysis.measures import mean_draws

BINS = 10


@dataclass(frozen=True)
class Calibration:
    condition: Condition
    error: dict[str, float]
    """Each arm's expected calibration error, averaged over seeds."""
    sureness: dict[str, float]
    """Each arm's mean confidence in the answer that it prefers."""
    curves: dict[str, pd.DataFrame]
    """Each arm's bins over all seeds: `confidence`, `liked` and `rows`."""

    def to_dict(self) -> dict[str, Any]:
        figures = {"ece": self.error, "sureness": self.sureness}
        flat = {f"{name}_{arm}": own[arm] for name, own in figures.items() for arm in ARMS}
        return self.condition.names() | flat


def calibration(condition: Condition) -> Calibration:
    from scipy.special import expit

    error, sureness, curves = {}, {}, {}
    for arm in ARMS:
        seeds = [
            pd.DataFrame({"confidence": expit(run.table[arm]), "liked": run.table["label"]})
            for run in condition.runs
        ]
        pooled = pd.concat(seeds, ignore_index=True)
        error[arm] = float(np.mean([_expected_error(_binned(own)) for own in seeds]))
        sureness[arm] = float(0.5 + (pooled["confidence"] - 0.5).abs().mean())
        curves[arm] = _binned(pooled)
    return Calibration(condition, error, sureness, curves)


def verbatim_rates(conditions: Sequence[Condition]) -> Iterator[Effect]:
    """The share of records that a backbone completes exactly. Models that share it count once."""
    backbones = {}
    for condition in sorted(conditions, key=lambda each: len(each.runs)):
        if all("verbatim_clean" in run.table for run in condition.runs):
            backbones[condition.without_model] = condition
    for condition in (each for each in conditions if each in backbones.values()):
        yield from _verbatim(condition)


def _verbatim(condition: Condition) -> Iterator[Effect]:
    tables, weights = drawn(condition.runs)
    ready = condition.document.get("ready_backbone")
    is_unknown = ready and ready["leak"] is None
    kinds = {"any": "unexposed"} if is_unknown else {"leaked": "seen", "unleaked": "unexposed"}
    for name, exposure in kinds.items():
        rows = [t[(t["exposure"] == exposure) & t["verbatim_clean"].notna()] for t in tables]
        if size := float(np.mean([len(own) for own in rows])):
            arms = {
                arm: np.array([mean_draws(r["user"], r[f"verbatim_{arm}"], weights) for r in rows])
                for arm in ARMS
            }
            users = [own["user"].nunique() for own in rows]
            yield effect_of(condition, "verbatim", name, "verbatim", size, arms, users)


def _binned(rows: pd.DataFrame) -> pd.DataFrame:
    bins = rows.groupby(np.minimum(rows["confidence"] * BINS, BINS - 1).astype(int).to_numpy())
    return bins.mean().assign(rows=bins.size())


def _expected_error(bins: pd.DataFrame) -> float:
    return float(np.average((bins["confidence"] - bins["liked"]).abs(), weights=bins["rows"]))
