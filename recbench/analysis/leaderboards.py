"""The order of models, clean and dirty, and which changes of it exceed noise."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from recbench.analysis.conditions import ARMS
from recbench.analysis.effects import Effect, Tested, correct
from recbench.core.arrays import Floats
from recbench.core.digests import digest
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


class Lead(Tested):
    """How far one model is ahead of its `rival` in one arm, paired by user and seed."""

    def __init__(self, model: str, rival: str, size: Estimate) -> None:
        self.model, self.rival, self.size, self.p = model, rival, size, size.p


class Leaderboard:
    """The models of `group`, on the `seeds` that they share."""

    def __init__(self, group: Sequence[Effect], seeds: list[int]) -> None:
        from scipy.stats import kendalltau

        self.setting, self.metric = group[0].condition.setting, group[0].metric
        self.is_reseeded = group[0].condition.result.reseeded
        self.seeds, users = seeds, min(effect.delta.users for effect in group)
        draws = {
            arm: {e.condition.model: e.arms[arm][np.isin(e.condition.seeds, seeds)] for e in group}
            for arm in ARMS
        }
        self.scores = {a: {m: float(d[:, 0].mean()) for m, d in draws[a].items()} for a in ARMS}
        """For each arm and model."""

        def lead(arm: str, model: str, rival: str) -> Estimate:
            return over_seeds(draws[arm][model] - draws[arm][rival], users)

        self.winners: dict[str, Lead] = {}
        """For each arm, the best model's lead over the runner-up, or over one that is in doubt."""
        for arm in ARMS:
            leads = [Lead(x, y, lead(arm, x, y)) for x, y in combinations(self.order(arm), 2)]
            # Any model might have come first, so every pair counts.
            correct(leads)
            own = leads[: len(group) - 1]
            self.winners[arm] = next((each for each in own if not each.is_clear), own[0])
        self._firsts = {arm: _firsts(draws[arm]) for arm in ARMS}
        self.changes = sum(not a & b for a, b in zip(*self._firsts.values(), strict=True))
        """The seeds in which no clean winner is a dirty winner."""

        pairs = [
            Pair(x, y, *(lead(arm, x, y) for arm in ARMS))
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

    def seeds_won(self, arm: str) -> int:
        """In how many the arm's winner is first, alone or not."""
        return sum(self.winners[arm].model in own for own in self._firsts[arm])

    def rank(self, arm: str, model: str) -> int:
        return 1 + sum(score > self.scores[arm][model] for score in self.scores[arm].values())


def leaderboards(headlines: Sequence[Effect]) -> list[Leaderboard]:
    """Models compete only on the same rows, leak, channel and backbone, and on shared seeds.

    One with no backbone competes with those of every backbone.
    """

    def contest(effect: Effect) -> str:
        return digest([effect.condition.facts[part] for part in ("ground", "leak")])

    defined, boards = (each for each in headlines if each.delta.value is not None), []
    for entrants in group_by(defined, contest).values():
        classic = [each for each in entrants if not each.condition.facts["backbone"]]
        llms = (each for each in entrants if each.condition.facts["backbone"])
        for own in group_by(llms, lambda each: each.condition.without_model).values() or [[]]:
            group = [*own, *classic]
            seeds = sorted(set.intersection(*(set(effect.condition.seeds) for effect in group)))
            if len(group) > 1 and seeds:
                boards.append(Leaderboard(group, seeds))
    return boards


def _firsts(draws: Mapping[str, Floats]) -> list[set[str]]:
    """The best models of each seed."""
    best = np.max([own[:, 0] for own in draws.values()], axis=0)
    return [{m for m, own in draws.items() if own[at, 0] == top} for at, top in enumerate(best)]
