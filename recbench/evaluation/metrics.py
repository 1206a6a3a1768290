"""AUC and UAUC, each as a function of how often every user is counted.

A weight of one per user gives the plain metric, and a bootstrap draw is another row of weights.
An undefined value is NaN.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Bounds the memory of a bootstrap: draws × rows held at one time.
_CELLS = 2_000_000


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative; a tie counts half.

    >>> auc([1, 0, 1, 0], [0.9, 0.4, 0.4, 0.1])
    0.875
    """
    classes = np.asarray(labels)
    one_user = np.zeros(len(classes), dtype=np.int64)
    return float(weighted_auc(one_user, classes, np.asarray(scores), np.ones((1, 1)))[0])


def weighted_auc(users: Ints, labels: Ints, scores: Floats, weights: Floats) -> Floats:
    """The pooled AUC for each row of `weights` (draws × users)."""
    positive, negative = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    negative = negative[np.argsort(scores[negative])]
    below = np.searchsorted(scores[negative], scores[positive], side="left")
    not_above = np.searchsorted(scores[negative], scores[positive], side="right")

    values = []
    step = max(1, _CELLS // max(1, len(labels)))
    for start in range(0, len(weights), step):
        draws = weights[start : start + step]
        positives = draws[:, users[positive]]
        negatives_before = np.zeros((len(draws), len(negative) + 1))
        np.cumsum(draws[:, users[negative]], axis=1, out=negatives_before[:, 1:])
        beaten = (negatives_before[:, below] + negatives_before[:, not_above]) / 2
        pairs = positives.sum(axis=1) * negatives_before[:, -1]
        values.append(ratio((positives * beaten).sum(axis=1), pairs))
    return np.concatenate(values)


def weighted_uauc(users: Ints, labels: Ints, scores: Floats, weights: Floats) -> Floats:
    """The mean of users' own AUCs, for each row of `weights`. One-class users are skipped."""
    order = np.argsort(users, kind="stable")
    present, starts = np.unique(users[order], return_index=True)
    groups = [order[start:end] for start, end in pairwise([*starts, len(order)])]
    own = np.array([auc(labels[rows], scores[rows]) for rows in groups])
    counted = ~np.isnan(own)
    counts = weights[:, present[counted]]
    return ratio((counts * own[counted]).sum(axis=1), counts.sum(axis=1))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    quotient = np.full(len(numerator), np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
