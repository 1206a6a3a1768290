"""The order of models, clean and dirty, and which changes of it exceed noise."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from recbench.analysis.conditions import ARMS
from recbench.analysis.effects import Effect, Tested, correct
from recbench.core.grouping import group_by
from recbench.metrics.seeds import Estimate, over_seeds


class Pair(Tested):
    """Two models, and the lead of `leader` over `overtaker` in each arm."""

    def __init__(self, leader: str, overtaker: str, clean: Estimate, dirty: Estimate) -> None:
        self.leader, self.overtaker, self.clean, self.dirty = leader, overtaker, clean, dirty
        self.is_swapped = (clean.value or 0) > 0 > (dirty.value or 0)
        if clean.p is not None and dirty.p is not None:
            # A swap is real only if both leads are, so it is as doubtful as the more doubtful one.
            self.p = max(clean.p, dirty.p) if self.is_swapped else 1.0


class Leaderboard:
    """The models of `group`, on the `seeds` that they share."""

    def __init__(self, group: Sequence[Effect], seeds: list[int]) -> None:
        from scipy.stats import kendalltau

        self.setting, self.metric = group[0].condition.setting, group[0].metric
        self.seeds, users = seeds, min(effect.delta.users for effect in group)
        draws = {
            arm: {e.condition.model: e.arms[arm][np.isin(e.condition.seeds, seeds)] for e in group}
            for arm in ARMS
        }
        self.scores = {a: {m: float(d[:, 0].mean()) for m, d in draws[a].items()} for a in ARMS}
        """For each arm and model."""
        pairs = [
            Pair(x, y, *(over_seeds(draws[arm][x] - draws[arm][y], users) for arm in ARMS))
            for x, y in combinations(self.order("clean"), 2)
        ]
        # Every pair is tested, not only those that happened to swap.
        correct(pairs)
        self.swaps = [pair for pair in pairs if pair.is_swapped]
        tau = float(kendalltau(*(list(self.scores[arm].values()) for arm in ARMS)).statistic)
        self.tau = None if np.isnan(tau) else tau

    def order(self, arm: str) -> list[str]:
        """The models, from the best."""
        return sorted(self.scores[arm], key=lambda model: -self.scores[arm][model])

    def rank(self, arm: str, model: str) -> int:
        return 1 + sum(score > self.scores[arm][model] for score in self.scores[arm].values())


def leaderboards(headlines: Sequence[Effect]) -> list[Leaderboard]:
    """Models compete only on the same rows, leak, channel and backbone, and on shared seeds."""
    defined, boards = (each for each in headlines if each.delta.value is not None), []
    for group in group_by(defined, lambda effect: effect.condition.without_model).values():
        seeds = sorted(set.intersection(*(set(effect.condition.seeds) for effect in group)))
        if len(group) > 1 and seeds:
            boards.append(Leaderboard(group, seeds))
    return boards
