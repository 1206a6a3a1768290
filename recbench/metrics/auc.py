"""AUC as a function of how often every user is counted.

A weight of one per user gives the plain metric, and a bootstrap draw is another row of weights.
An undefined value is NaN.
"""

import numpy as np
from numpy.typing import ArrayLike

from recbench.core.arrays import Floats, Ints
from recbench.metrics.bootstrap import DRAWS_AT_ONCE

# Whole numbers below this are added exactly in fp32.
_EXACT_IN_FP32 = 2**24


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
    measure, starts = WeightedAUC(users, labels, scores), range(0, len(weights), DRAWS_AT_ONCE)
    return np.concatenate([measure(weights[start : start + DRAWS_AT_ONCE]) for start in starts])


class WeightedAUC:
    """`weighted_auc` for a few draws at a time, with the rows sorted only once.

    The likes' scores cut the sorted dislikes into stretches, and likes that beat the same ones form
    a group. A draw needs only the weight of each stretch and group, which is one sparse product.
    """

    def __init__(self, users: Ints, labels: Ints, scores: Floats) -> None:
        from scipy.sparse import coo_array

        order = np.argsort(scores)
        likes, dislikes = order[labels[order] == 1], order[labels[order] == 0]
        ends = [scores[dislikes].searchsorted(scores[likes], side) for side in ("left", "right")]
        starts_group = np.diff(ends[0] + ends[1], prepend=-1) > 0
        stretch = np.cumsum(np.bincount(np.concatenate(ends), minlength=len(dislikes) + 1) > 0)
        self._below, self._not_above = (stretch[each[starts_group]] - 1 for each in ends)
        self._stretches, self._users = stretch[-1] + 1, users.max(initial=0) + 1

        places = np.append(stretch[:-1], starts_group.cumsum() + stretch[-1])
        cells = places, users[np.append(dislikes, likes)]
        shape = self._stretches + starts_group.sum(), self._users
        rows = coo_array((np.ones(len(places), np.float32), cells), shape)
        # The longer side is read in order.
        self._rows = rows.tocsc() if shape[0] < shape[1] else rows.tocsr()
        self._most_rows = int(np.bincount(places).max(initial=0))

    def __call__(self, weights: np.ndarray) -> Floats:
        is_small = (
            weights.dtype == np.uint8 and int(weights.max()) * self._most_rows < _EXACT_IN_FP32
        )
        draws = weights[:, : self._users].T.astype(np.float32 if is_small else np.float64, "C")
        dislikes, likes = np.split((self._rows @ draws).astype(np.float64), [self._stretches])
        before = dislikes.cumsum(axis=0)
        twice_beaten = before.take(self._below, axis=0) + before.take(self._not_above, axis=0)
        pairs = np.einsum("rd->d", likes) * before[-1]
        return ratio(np.einsum("rd,rd->d", likes, twice_beaten) / 2, pairs)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    quotient = np.full(len(numerator), np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
