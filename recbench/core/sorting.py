"""Orders that NumPy's stable sorts would give too, but several times as slowly."""

import numpy as np
from numpy.typing import NDArray

from recbench.core.arrays import Floats, Ints


def stable_order(keys: NDArray[np.signedinteger]) -> Ints:
    """A stable argsort of keys that are not negative. A plain sort is several times as quick."""
    row_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + row_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def best_first(groups: Ints, scores: Floats) -> Ints:
    """By group, then by falling score. Equals keep their order.

    >>> best_first(np.array([1, 0, 1, 1]), np.array([0.2, 0.1, 0.9, 0.2])).tolist()
    [1, 2, 0, 3]
    """
    levels, places = np.unique(-scores, return_inverse=True)
    return stable_order(groups.astype(np.int64) * len(levels) + places)
