"""One interval over a study's seeds, which covers their luck and the choice of users."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recbench.evaluation.comparison import _MOST_UNDEFINED_DRAWS, FEWEST_USERS
from recbench.evaluation.metrics import Floats
from recbench.evaluation.results import Interval

CLAIM_SEEDS = 5
SMALLEST_SLICE = 30


@dataclass(frozen=True)
class Estimate:
    """One statistic, averaged over seeds. An undefined value is None."""

    value: float | None
    ci: Interval | None
    p: float | None
    detectable: float | None
    per_seed: list[float | None]
    users: int


def over_seeds(draws: Floats, users: int) -> Estimate:
    """Average a statistic of seeds × (the sample, then its bootstrap draws)."""
    from scipy import stats

    sample, resampled = draws[:, 0], draws[:, 1:]
    per_seed = [None if np.isnan(each) else float(each) for each in sample]
    if None in per_seed:
        return Estimate(None, None, None, None, per_seed, users)
    value = float(sample.mean())
    defined = ~np.isnan(resampled).any(axis=0)
    if users < FEWEST_USERS or defined.sum() < 2 or 1 - defined.mean() > _MOST_UNDEFINED_DRAWS:
        return Estimate(value, None, None, None, per_seed, users)
    resampled, seeds = resampled[:, defined], len(sample)
    variance = resampled.mean(axis=0).var(ddof=1)
    noise = variance**2 / (users - 1)
    if seeds > 1:
        between = sample.var(ddof=1) / seeds
        shared = (resampled - resampled.mean(axis=0)).var(axis=1, ddof=1).mean() / (seeds - 1)
        variance += max(between - shared, 0)
        noise += between**2 / (seeds - 1)
    if variance == 0:
        return Estimate(value, (value, value), float(value == 0), 0.0, per_seed, users)
    error, t = float(np.sqrt(variance)), stats.t(variance**2 / noise)
    half, p = error * float(t.ppf(0.975)), 2 * float(t.sf(abs(value) / error))
    detectable = half + error * float(t.ppf(0.8))
    return Estimate(value, (value - half, value + half), p, detectable, per_seed, users)


def holm(p: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values, in the order given. None stays None and is not counted."""
    tested = sorted((each, place) for place, each in enumerate(p) if each is not None)
    adjusted: list[float | None] = [None] * len(p)
    highest = 0.0
    for rank, (each, place) in enumerate(tested):
        highest = max(highest, min(1.0, each * (len(tested) - rank)))
        adjusted[place] = highest
    return adjusted
