"""One interval over a study's seeds, which covers their luck and the choice of users.

`docs/concepts/statistics.md` gives the formulas, and how often the interval holds a known effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recbench.core.arrays import Floats
from recbench.metrics.comparison import FEWEST_USERS, MOST_UNDEFINED_DRAWS
from recbench.metrics.results import Interval

# A study with fewer seeds is a first look.
CLAIM_SEEDS = 5
# The fewest users with whom nearly every simulated study had an interval, and it covered well.
# The output flags smaller slices.
SMALLEST_SLICE = 10

LEVEL = 0.05
"""The chance of a false alarm that a family of tests allows itself."""
POWER = 0.8
# Seeds agree by luck when their variance is below this quantile of what the interaction gives.
_LUCKY_AGREEMENT = 0.05
# How a part's share of the variance weighs its degrees of freedom. In simulation with five seeds,
# Satterthwaite's 2 covers as little as 94%, and 1 over 96%.
_SHARE_POWER = 1.5


@dataclass(frozen=True)
class Estimate:
    """One statistic, averaged over seeds. An undefined value is None."""

    value: float | None
    """Undefined if any seed's is, since the other seeds would be no fair sample."""
    ci: Interval | None
    p: float | None
    """Two-sided, and below 0.05 exactly when `ci` excludes zero."""
    detectable: float | None
    """The effect that this run would find 80% of the time. Unknown where nothing varies."""
    per_seed: list[float | None]
    users: int


def over_seeds(draws: Floats, users: int) -> Estimate:
    """The mean over seeds of a statistic, with its 95% interval.

    `draws` has a row for each seed: the statistic on the sample itself, then on bootstrap draws of
    users that are the same for every seed. NaN is undefined. The statistic rests on `users` users.
    With one seed, the interval covers the choice of users alone.
    """
    from scipy import special, stats

    sample, resampled = draws[:, 0], draws[:, 1:]
    per_seed = [None if np.isnan(each) else float(each) for each in sample]
    if not per_seed or None in per_seed:
        return Estimate(None, None, None, None, per_seed, users)

    value, undefined = float(sample.mean()), np.isnan(resampled).any(axis=0)
    if users < FEWEST_USERS or (~undefined).sum() < 2 or undefined.mean() > MOST_UNDEFINED_DRAWS:
        return Estimate(value, None, None, None, per_seed, users)

    parts = _variance_parts(sample, resampled[:, ~undefined], users)
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return Estimate(value, (value, value), 1.0 if value == 0 else 0.0, None, per_seed, users)

    freedom = 1 / sum((part / variance) ** _SHARE_POWER / df for part, df in parts)
    error, critical = variance**0.5, float(stats.t.isf(LEVEL / 2, freedom))
    return Estimate(
        value=value,
        ci=(value - critical * error, value + critical * error),
        p=2 * float(stats.t.sf(abs(value) / error, freedom)),
        # The noncentrality at which t passes the critical value with the wanted power.
        detectable=error * float(special.nctdtrinc(freedom, 1 - POWER, critical)),
        per_seed=per_seed,
        users=users,
    )


def _variance_parts(sample: Floats, resampled: Floats, users: int) -> list[tuple[float, int]]:
    """The parts that add up to the mean's variance, each with its degrees of freedom."""
    from scipy import stats

    seeds, mean_draws = len(sample), resampled.mean(axis=0)
    # A bootstrap's variance has the divisor n, where an unbiased one has n − 1.
    unbiased = users / (users - 1)
    between_users = unbiased * float(mean_draws.var(ddof=1))
    if seeds == 1:
        return [(between_users, users - 1)]

    between_seeds = float(sample.var(ddof=1)) / seeds
    # How users differ from seed to seed is part of both variances, and must count only once.
    residuals = resampled - mean_draws
    interaction = unbiased * float(residuals.var(axis=1, ddof=1).mean()) / (seeds - 1)
    users_alone = max(between_users - interaction, 0)
    # Without a floor, seeds that tie on a coarse metric would give an interval of no width.
    floor = interaction * float(stats.chi2.ppf(_LUCKY_AGREEMENT, seeds - 1)) / (seeds - 1)
    return [(max(between_seeds, floor), seeds - 1), (users_alone, users - 1)]


def holm(p: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values, in the order given. None stays None and is not counted.

    >>> holm([0.04, None, 0.01])
    [0.04, None, 0.02]
    """
    tested = sorted((each, place) for place, each in enumerate(p) if each is not None)
    adjusted: list[float | None] = [None] * len(p)
    highest = 0.0
    for rank, (each, place) in enumerate(tested):
        highest = max(highest, min(1.0, each * (len(tested) - rank)))
        adjusted[place] = highest
    return adjusted
