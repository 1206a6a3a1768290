"""AUC as a function of how often every user is counted.

A weight of one per user gives the plain metric, and a bootstrap draw is another row of weights.
An undefined value is NaN.
"""

import numpy as np
from numpy.typing import ArrayLike

from recbench.core.arrays import Floats, Ints

# Draws × rows held at one time: few enough to stay in the processor's cache.
_CELLS = 200_000


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative; a tie counts half.

    >>> auc([1, 0, 1, 0], [0.9, 0.4, 0.4, 0.1])
    0.875
    """
    classes = np.asarray(labels)
    one_user = np.zeros(len(classes), dtype=np.int64)
    return float(weighted_auc(one_user, classes, np.asarray(scores), np.ones((1, 1)))[0])


def weighted_auc(users: Ints, labels: Ints, scores: Floats, weights: Floats) -> Floats:
    """The pooled AUC for each row of `weights` (draws × users). `users` are columns of those."""
    positive, negative = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    negative = negative[np.argsort(scores[negative])]
    below = np.searchsorted(scores[negative], scores[positive], side="left")
    not_above = np.searchsorted(scores[negative], scores[positive], side="right")

    likers, dislikers, values = users[positive], users[negative], []
    step = max(1, _CELLS // max(1, len(labels)))
    for start in range(0, len(weights), step):
        # With the draws innermost, picking a user copies one stretch of memory.
        draws = np.ascontiguousarray(weights[start : start + step].T)
        positives = draws.take(likers, axis=0)
        negatives_before = np.zeros((len(negative) + 1, draws.shape[1]))
        np.cumsum(draws.take(dislikers, axis=0), axis=0, out=negatives_before[1:])
        twice_beaten = negatives_before.take(below, axis=0)
        twice_beaten += negatives_before.take(not_above, axis=0)
        pairs = np.einsum("rd->d", positives) * negatives_before[-1]
        values.append(ratio(np.einsum("rd,rd->d", positives, twice_beaten) / 2, pairs))
    return np.concatenate(values)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    quotient = np.full(len(numerator), np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
