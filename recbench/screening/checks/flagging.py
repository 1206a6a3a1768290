"""Flagging the rows that a detector rates above known non-members of their label and popularity.

This is a conformal test in each stratum. If an unexposed row is exchangeable with the stratum's n
known non-members, it outscores the k-th highest of them with a chance of at most k / (n + 1). So
no label and no band of popularity loses more of its unexposed rows than the rate allows.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from recbench.core.arrays import Floats, Ints, Mask
from recbench.screening.non_members import NON_MEMBERS, OTHER_ROWS

MOST_BANDS = 5
_QUANTILE = 0.975

# 0.29 × 100 falls just short of 29.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Flags:
    flagged: Mask
    """Never a known non-member."""
    strata: Ints
    expected: float
    """How many rows false positives alone would flag."""
    most_by_chance: int
    """They flag more than this many with a chance of at most 1 − `_QUANTILE`."""
    p: float
    """The chance that they flag as many as were flagged."""

    @property
    def count(self) -> int:
        return int(self.flagged.sum())


def fewest_known(false_positives: float) -> int:
    """With fewer known non-members, even a row above them all is too often innocent."""
    return math.ceil(1 / false_positives - _ROUNDING) - 1


def lacking(labels: Ints, known: Mask, false_positives: float) -> str | None:
    """What a threshold needs, and these rows do not have."""
    if known.all() or not known.any():
        return OTHER_ROWS if known.any() else NON_MEMBERS
    needed, counts = fewest_known(false_positives), np.bincount(labels[known], minlength=2)
    if counts[np.unique(labels)].min() >= needed:
        return None
    return (
        f"more non-members: they hold {counts[1]:,} liked and {counts[0]:,} disliked rows, and "
        f"{100 * false_positives:g}% false positives need {needed:,} of each label"
    )


def flag_rows(
    suspicion: Floats, labels: Ints, popularity: Ints, known: Mask, false_positives: float
) -> Flags:
    """For rows with nothing `lacking`. A higher `suspicion` speaks for exposure."""
    from scipy.stats import betabinom

    strata = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        own = labels == label
        bands = _bands(popularity[own], known[own], fewest_known(false_positives))
        strata[own] = label * MOST_BANDS + bands

    flagged, by_chance = np.zeros(len(labels), bool), []
    for stratum in np.unique(strata):
        reference = np.sort(suspicion[(strata == stratum) & known])
        screened = (strata == stratum) & ~known
        rank = math.floor(false_positives * (len(reference) + 1) + _ROUNDING)
        flagged[screened] = suspicion[screened] > reference[-rank]
        # The rows share one estimated threshold, so their count varies more than a binomial's.
        count = int(screened.sum())
        by_chance.append(betabinom.pmf(range(count + 1), count, rank, len(reference) + 1 - rank))
    chances = reduce(np.convolve, by_chance)
    expected = float(chances @ np.arange(len(chances)))
    most = int(np.searchsorted(chances.cumsum(), _QUANTILE))
    return Flags(flagged, strata, expected, most, min(1.0, float(chances[flagged.sum() :].sum())))


def _bands(popularity: Ints, known: Mask, needed: int) -> Ints:
    """As many bands of like size as leave `needed` known non-members in each."""
    for count in range(MOST_BANDS, 1, -1):
        bands = np.searchsorted(np.quantile(popularity, np.arange(1, count) / count), popularity)
        if all(known[bands == band].sum() >= needed for band in np.unique(bands)):
            return bands
    return np.zeros(len(popularity), np.int64)
