"""Studies of like/dislike rows with a known effect, on which to check the interval over seeds.

Given two rows' items and exposure, the gap between their scores is normal. So the true AUC has a
closed form, which shares no code with the metrics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy.special import ndtr

from recbench.core.arrays import Floats, Ints
from recbench.core.digests import generator
from recbench.metrics.auc import auc, ratio, weighted_auc
from recbench.metrics.seeds import CLAIM_SEEDS, Estimate, over_seeds

_ITEMS, _ROWS_PER_USER, _DRAWS = 200, 15, 100
_CLEAN, _DIRTY = _ARMS = (0, 1)

# How far likes outscore dislikes in the clean arm, beyond what their items explain.
_CLEAN_MARGIN = 0.33
# The sd of what moves a score whatever its label. Only the last differs by arm and seed.
_ITEM_SD, _USER_SD, _ROW_SD, _TRAINING_SD = 0.5, 0.5, 0.75, 0.3


@dataclass(frozen=True)
class World:
    """By default, like the default data. Effects are added to the margin of likes over dislikes."""

    users: int = 100
    seen_share: float = 0.1
    adaptation: float = 0.1
    """The leak's effect on every row."""
    exposure: float = 0.5
    """Its further effect on seen rows."""
    user_sd: float = 0.25
    item_sd: float = 0.25
    seed_sd: float = 0.05
    """Each user, item and seed has its own effect in each arm, so Δ varies with all three."""
    fixed_catalogue: bool = True

    def margin(self, arm: int, seen: Floats | float, own_effects: Floats | float) -> Floats:
        leak = self.adaptation + self.exposure * seen if arm == _DIRTY else 0
        return _CLEAN_MARGIN + leak + self.spread(arm, seen) * own_effects

    def spread(self, arm: int, seen: Floats | float) -> Floats | float:
        """The more a row gains by being seen, the more that gain varies."""
        return 1 + self.exposure * seen if arm == _DIRTY else 1


# A fixed catalogue's item effects do not cancel, so they would be a true effect.
NO_EFFECT = World(adaptation=0, exposure=0, item_sd=0)


@dataclass(frozen=True)
class Catalogue:
    quality: Floats
    effects: Floats
    """Arms × items."""
    chances: Floats
    """Labels × items: the chance of each item among the dislikes, and among the likes."""

    @classmethod
    def draw(cls, world: World, rng: np.random.Generator) -> "Catalogue":
        quality, popularity = rng.normal(0, _ITEM_SD, _ITEMS), rng.lognormal(0, 0.7, _ITEMS)
        chances = popularity * np.exp([-quality / 2, quality / 2])
        effects = rng.normal(0, world.item_sd, (len(_ARMS), _ITEMS))
        return cls(quality, effects, chances / chances.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Trials:
    """One slice of many studies."""

    truth: float
    draws: Floats
    """Trials × seeds × (the sample, then its bootstrap draws)."""
    users: Ints
    """Trials × seeds."""

    def estimates(self, seeds: int = CLAIM_SEEDS) -> list[Estimate]:
        """Each study's estimate from its first `seeds` seeds."""
        return [
            over_seeds(draws[:seeds], round(users[:seeds].mean()))
            for draws, users in zip(self.draws, self.users, strict=True)
        ]


def covered(estimates: Sequence[Estimate], truth: float) -> float:
    """The share of the intervals given that hold the truth."""
    return float(np.mean([each.ci[0] <= truth <= each.ci[1] for each in estimates if each.ci]))


def significant(estimates: Sequence[Estimate]) -> float:
    return float(np.mean([each.p < 0.05 for each in estimates if each.p is not None]))


def simulate(
    world: World, metric: str, slices: Sequence[str], trials: int = 1000, seed: int = 1
) -> dict[str, Trials]:
    """Δ on each of `slices`, and `exposure` if both `seen` and `unseen` are among them."""
    # Once it has freed a block this large, glibc reuses the metrics' memory: three times the speed.
    np.empty(3_000_000)
    rng = generator(seed, repr(world))
    catalogues = [Catalogue.draw(world, rng) for _ in range(1 if world.fixed_catalogue else trials)]
    studies = [
        _study(world, catalogues[trial % len(catalogues)], metric, slices, rng)
        for trial in range(trials)
    ]
    found = {}
    for name in slices:
        truth = np.mean([true_delta(world, each, metric, name) for each in catalogues])
        draws = np.array([[deltas for deltas, _ in study[name]] for study in studies])
        users = np.array([[count for _, count in study[name]] for study in studies])
        found[name] = Trials(float(truth), draws, users)
    if {"seen", "unseen"} <= found.keys():
        seen, unseen = found["seen"], found["unseen"]
        fewest = np.minimum(seen.users, unseen.users)
        found["exposure"] = Trials(seen.truth - unseen.truth, seen.draws - unseen.draws, fewest)
    return found


def true_delta(world: World, catalogue: Catalogue, metric: str, rows: str) -> float:
    clean, dirty = (true_value(world, catalogue, metric, rows, arm) for arm in _ARMS)
    return round(dirty - clean, 12)  # no effect is exactly zero


def true_value(world: World, catalogue: Catalogue, metric: str, rows: str, arm: int) -> float:
    """The chance that a like outscores a dislike, over all users and seeds."""
    share = {"all": world.seen_share * (arm == _DIRTY), "seen": 1, "unseen": 0}[rows]
    exposures = [(seen, chance) for seen, chance in ((1, share), (0, 1 - share)) if chance]
    value = 0.0
    for (like_seen, like_chance), (dislike_seen, dislike_chance) in product(exposures, repeat=2):
        likes = catalogue.quality + world.margin(arm, like_seen, catalogue.effects[arm]) / 2
        dislikes = catalogue.quality - world.margin(arm, dislike_seen, catalogue.effects[arm]) / 2
        spreads = np.array([world.spread(arm, like_seen), world.spread(arm, dislike_seen)]) / 2
        variance = 2 * _ROW_SD**2 + 2 * _TRAINING_SD**2 + (world.seed_sd * spreads.sum()) ** 2
        if metric == "uauc":  # both rows are one user's
            variance += (world.user_sd * spreads.sum()) ** 2
        else:
            variance += world.user_sd**2 * (spreads**2).sum() + 2 * _USER_SD**2
        wins = ndtr((likes[:, None] - dislikes) / np.sqrt(variance))
        value += like_chance * dislike_chance * catalogue.chances[1] @ wins @ catalogue.chances[0]
    return float(value)


def _study(
    world: World, catalogue: Catalogue, metric: str, slices: Sequence[str], rng: np.random.Generator
) -> dict[str, list[tuple[Floats, int]]]:
    """New users and seeds. For each slice and seed: Δ in every draw, and the users it rests on."""
    users = np.repeat(np.arange(world.users), _ROWS_PER_USER)
    labels = rng.binomial(1, rng.beta(4, 2, world.users)[users])
    items = np.choose(labels, [rng.choice(_ITEMS, len(users), p=p) for p in catalogue.chances])
    shared = catalogue.quality[items] + rng.normal(0, _USER_SD, world.users)[users]
    shared += rng.normal(0, _ROW_SD, len(users))
    effects = rng.normal(0, world.user_sd, (len(_ARMS), world.users))[:, users]
    effects += catalogue.effects[:, items]
    resampled = rng.multinomial(world.users, np.full(world.users, 1 / world.users), _DRAWS)
    weights = np.vstack([np.ones(world.users), resampled])

    study = {name: [] for name in slices}
    for _ in range(CLAIM_SEEDS):
        seen = rng.permutation(len(users)) < round(world.seen_share * len(users))
        scores = [
            rng.normal(shared, _TRAINING_SD)
            + (labels - 0.5) * world.margin(arm, seen, effects[arm] + rng.normal(0, world.seed_sd))
            for arm in _ARMS
        ]
        for name in slices:
            rows = {"all": seen | ~seen, "seen": seen, "unseen": ~seen}[name]
            measure = _weighted_uauc if metric == "uauc" else weighted_auc
            clean, dirty = (
                measure(users[rows], labels[rows], own[rows], weights) for own in scores
            )
            study[name].append((dirty - clean, _interval_users(metric, users[rows], labels[rows])))
    return study


def _weighted_uauc(users: Ints, labels: Ints, scores: Floats, weights: Floats) -> Floats:
    """The mean of users' own AUCs, for each row of `weights`. One-class users are skipped."""
    order = np.argsort(users, kind="stable")
    present, starts = np.unique(users[order], return_index=True)
    groups = [order[start:end] for start, end in pairwise([*starts, len(order)])]
    own = np.array([auc(labels[rows], scores[rows]) for rows in groups])
    counted = ~np.isnan(own)
    counts = weights[:, present[counted]]
    return ratio((counts * own[counted]).sum(axis=1), counts.sum(axis=1))


def _interval_users(metric: str, users: Ints, labels: Ints) -> int:
    dislikers, likers = (set(users[labels == label].tolist()) for label in (0, 1))
    return len(likers & dislikers) if metric == "uauc" else min(len(likers), len(dislikers))
