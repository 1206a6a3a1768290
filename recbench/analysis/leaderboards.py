"""The order of models, clean and dirty, and which changes of it exceed noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from recbench.analysis.effects import LEVEL, Effect
from recbench.metrics.seeds import Estimate, holm, over_seeds

ARMS = ("clean", "dirty")


@dataclass(frozen=True)
class Swap:
    """Two models that change places. The leads are those of `leader` over `overtaker`."""

    leader: str
    overtaker: str
    leads: dict[str, Estimate]
    p_holm: float | None

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


@dataclass(frozen=True)
class Leaderboard:
    setting: str
    metric: str
    seeds: list[int]
    scores: dict[str, dict[str, float]]
    """For each arm and model."""
    tau: float | None
    swaps: list[Swap]

    def rank(self, arm: str, model: str) -> int:
        return 1 + sum(score > self.scores[arm][model] for score in self.scores[arm].values())


def leaderboards(headlines: Sequence[Effect]) -> list[Leaderboard]:
    """Models compete only on the same rows, leak, channel and backbone, and on shared seeds."""
    groups: dict[str, list[Effect]] = {}
    for effect in (each for each in headlines if each.delta.value is not None):
        groups.setdefault(effect.condition.without_model, []).append(effect)
    boards = []
    for group in groups.values():
        seeds = sorted(set.intersection(*(set(effect.condition.seeds) for effect in group)))
        if len(group) > 1 and seeds:
            boards.append(_board(group, seeds))
    return boards


def _board(group: list[Effect], seeds: list[int]) -> Leaderboard:
    from scipy.stats import kendalltau

    draws = {
        arm: {e.condition.model: e.arms[arm][np.isin(e.condition.seeds, seeds)] for e in group}
        for arm in ARMS
    }
    scores = {arm: {m: float(d[:, 0].mean()) for m, d in draws[arm].items()} for arm in ARMS}
    pairs = list(combinations(sorted(scores["clean"], key=lambda m: -scores["clean"][m]), 2))
    users = min(effect.delta.users for effect in group)
    leads = [{a: over_seeds(draws[a][x] - draws[a][y], users) for a in ARMS} for x, y in pairs]
    # Every pair is tested, not only those that happened to swap.
    adjusted = holm([_p_of_swap(*lead.values()) for lead in leads])
    swaps = [
        Swap(*pair, lead, p)
        for pair, lead, p in zip(pairs, leads, adjusted, strict=True)
        if _is_swapped(*lead.values())
    ]
    tau = float(kendalltau(*(list(scores[arm].values()) for arm in ARMS)).statistic)
    setting, metric = group[0].condition.setting, group[0].metric
    return Leaderboard(setting, metric, seeds, scores, None if np.isnan(tau) else tau, swaps)


def _is_swapped(clean: Estimate, dirty: Estimate) -> bool:
    return (clean.value or 0) > 0 > (dirty.value or 0)


def _p_of_swap(clean: Estimate, dirty: Estimate) -> float | None:
    """A swap is real only if both leads are, so it is as doubtful as the more doubtful one."""
    if clean.p is None or dirty.p is None:
        return None
    return max(clean.p, dirty.p) if _is_swapped(clean, dirty) else 1.0
