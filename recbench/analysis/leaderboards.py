"""The order of models, clean and dirty, and which changes of it exceed noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from recbench.analysis.conditions import ARMS
from recbench.analysis.effects import Effect
from recbench.analysis.grouping import Tested, group_by, with_holm
from recbench.metrics.seeds import Estimate, over_seeds


@dataclass(frozen=True)
class Pair(Tested):
    """Two models. The leads are those of `leader` over `overtaker`, in each arm."""

    leader: str
    overtaker: str
    clean: Estimate
    dirty: Estimate

    @property
    def is_swapped(self) -> bool:
        return (self.clean.value or 0) > 0 > (self.dirty.value or 0)

    @property
    def p(self) -> float | None:
        """A swap is real only if both leads are, so it is as doubtful as the more doubtful one."""
        if self.clean.p is None or self.dirty.p is None:
            return None
        return max(self.clean.p, self.dirty.p) if self.is_swapped else 1.0


@dataclass(frozen=True)
class Leaderboard:
    setting: str
    metric: str
    seeds: list[int]
    scores: dict[str, dict[str, float]]
    """For each arm and model."""
    tau: float | None
    swaps: list[Pair]

    def rank(self, arm: str, model: str) -> int:
        return 1 + sum(score > self.scores[arm][model] for score in self.scores[arm].values())


def leaderboards(headlines: Sequence[Effect]) -> list[Leaderboard]:
    """Models compete only on the same rows, leak, channel and backbone, and on shared seeds."""
    defined, boards = (each for each in headlines if each.delta.value is not None), []
    for group in group_by(defined, lambda effect: effect.condition.without_model).values():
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
    users = min(effect.delta.users for effect in group)
    pairs = [
        Pair(x, y, *(over_seeds(draws[arm][x] - draws[arm][y], users) for arm in ARMS))
        for x, y in combinations(sorted(scores["clean"], key=lambda m: -scores["clean"][m]), 2)
    ]
    # Every pair is tested, not only those that happened to swap.
    swaps = [pair for pair in with_holm(pairs, lambda pair: pair.p) if pair.is_swapped]
    tau = float(kendalltau(*(list(scores[arm].values()) for arm in ARMS)).statistic)
    setting, metric = group[0].condition.setting, group[0].metric
    return Leaderboard(setting, metric, seeds, scores, None if np.isnan(tau) else tau, swaps)
