"""A leak's effect over seeds: for each condition, metric and slice."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from recbench.analysis.conditions import ARMS, Condition
from recbench.analysis.measures import Masks, OwnSlice, Sample, other_slices
from recbench.core.arrays import Floats
from recbench.core.grouping import group_by
from recbench.metrics.comparison import slices_for
from recbench.metrics.measure import ChosenMetric
from recbench.metrics.results import Interval
from recbench.metrics.seeds import LEVEL, SMALLEST_SLICE, Estimate, holm, over_seeds

EXPOSURE = "exposure"
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
# These lie between 0 and 1, and are zero without a hit. A user's metric may have any range.
_OF_HITS = ("hr@", "ndcg@", "recall@", "mrr@", "precision@", "map@")


class Tested:
    """A finding whose p-value is corrected together with those of others."""

    p: float | None = None
    p_holm: float | None = None

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


def correct(tests: Sequence[Tested]) -> None:
    """Set each `p_holm` by Holm's correction across all. One whose `p` is None does not count."""
    for each, adjusted in zip(tests, holm([each.p for each in tests]), strict=True):
        each.p_holm = adjusted


@dataclass
class Effect(Tested):
    condition: Condition
    metric: str
    slice: str
    family: str
    """Effects with the same family and metric stand in one table, and are corrected together."""
    rows: float
    """In a seed, on average."""
    delta: Estimate
    arms: dict[str, Floats] = field(default_factory=dict, repr=False)
    """Seeds × draws of users, for each arm."""

    def __post_init__(self) -> None:
        ci, self.p = self.delta.ci, self.delta.p
        self.clean, self.dirty = (level_of(self.arms.get(arm)) for arm in ARMS)
        self.is_small = ci not in (None, (0, 0)) and self.delta.users < SMALLEST_SLICE
        self.spans_zero = ci is not None and ci[0] <= 0 <= ci[1]

    @property
    def clean_ci(self) -> Interval | None:
        return score_interval(self.arms["clean"], self.delta.users, self.metric)

    @property
    def typical(self) -> float | None:
        """The root mean square over seeds."""
        squares = np.square(np.array(self.delta.per_seed, float))
        return None if self.delta.value is None else float(np.sqrt(squares.mean()))


def measure_effects(
    condition: Condition, metrics: Sequence[ChosenMetric], own_slices: Mapping[str, OwnSlice]
) -> Iterator[Effect]:
    sample = Sample(condition.runs)
    others = [other_slices(table, own_slices) for table in sample.tables]
    for metric in metrics:
        found = {}
        by_exposure = [slices_for(metric.needs, table) for table in sample.tables]
        for family, seeds in {EXPOSURE: by_exposure, "slices": others}.items():
            for name in _worth_showing(seeds):
                # Under topn, all rows are the targets.
                pairs = zip(by_exposure, seeds, strict=True)
                masks = [usual["all"] & own.get(name, False) for usual, own in pairs]
                arms, users = sample.measure(metric, ARMS[: 1 + condition.has_leak], masks)
                delta = over_seeds(arms.get("dirty", np.nan) - arms["clean"], users)
                rows = float(np.mean([mask.sum() for mask in masks]))
                found[name] = Effect(condition, metric.name, name, family, rows, delta, arms)
        yield from found.values()
        if "seen" in found and "unseen" in found:
            yield _exposure(found["seen"], found["unseen"])


def level_of(draws: Floats | None) -> float | None:
    mean = np.nan if draws is None else float(draws[:, 0].mean())
    return None if np.isnan(mean) else mean


def score_interval(draws: Floats, users: int, metric: str) -> Interval | None:
    """Hits can be so rare that a t-interval reaches below zero, or has no width at all.

    So a metric of hits gets Korn and Graubard's interval: Clopper and Pearson's, for as many coin
    flips as would give the t-interval's width.
    """
    from scipy.stats import beta

    estimate = over_seeds(draws, users)
    if not metric.startswith(_OF_HITS) or estimate.value is None or estimate.ci is None:
        return estimate.ci
    share, error = estimate.value, (estimate.ci[1] - estimate.value) / _Z
    flips = share * (1 - share) / error**2 if error > 1e-12 else users
    hits, misses = share * flips, (1 - share) * flips
    low = beta.ppf(LEVEL / 2, hits, misses + 1) if hits > 0 else 0
    high = beta.isf(LEVEL / 2, hits + 1, misses) if misses > 0 else 1
    return float(low), float(high)


def correct_tables(effects: Iterable[Effect]) -> None:
    for table in group_by(effects, lambda effect: (effect.family, effect.metric)).values():
        correct(table)


def _worth_showing(seeds: Sequence[Masks]) -> list[str]:
    """With nothing seen, the unseen rows would only repeat all rows."""
    names = dict.fromkeys(name for own in seeds for name in own)
    is_exposed = any(own["seen"].any() for own in seeds if "seen" in own)
    return [name for name in names if is_exposed or name not in ("seen", "unseen")]


def _exposure(seen: Effect, unseen: Effect) -> Effect:
    first, second = (each.arms["dirty"] - each.arms["clean"] for each in (seen, unseen))
    delta = over_seeds(first - second, min(seen.delta.users, unseen.delta.users))
    return replace(seen, slice=EXPOSURE, delta=delta, arms={})
