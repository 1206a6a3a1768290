"""Sampling the negatives against which a user's targets are ranked."""

import numpy as np
import pandas as pd

from recbench.core.arrays import Ints
from recbench.core.digests import generator
from recbench.data.rows import PARTS, Rows


def item_counts(rows: Rows, items: pd.Index) -> Ints:
    """Each item's rows, liked or not, in the scored part and those before it.

    By training rows alone, a cold item would never be drawn, and so be known for a target.
    """
    parts = PARTS[: PARTS.index(rows.scored_part) + 1]
    counted = rows.table.loc[rows.is_in(*parts), "item_id"]
    return np.bincount(items.get_indexer(counted), minlength=len(items))


def sample_candidates(
    targets: pd.DataFrame,
    masked: pd.DataFrame,
    items: pd.Index,
    negatives: int,
    seed: int,
    counts: Ints | None = None,
) -> pd.DataFrame:
    """Each user's targets and that many other items, sorted, so that no place tells them apart.

    They are drawn without repeats from the items that the user has not met: evenly, or in
    proportion to their `counts`. The draw is the user's own, whoever else is scored.
    """
    known = pd.concat([targets, masked])
    places, own_rows = items.get_indexer(known["item_id"]), known.groupby("user_id").indices
    chosen = {}
    for user in sorted(targets["user_id"].unique()):
        rows, random = own_rows[user], generator(seed, "candidates", user)
        if counts is None:
            shuffled = random.permutation(len(items))
            drawn = shuffled[~np.isin(shuffled, places[rows])][:negatives]
        else:
            drawn = _in_proportion(counts, places[rows], negatives, random)
        chosen[user] = np.sort(np.append(drawn, places[rows[rows < len(targets)]]))
    users = np.repeat(np.array(list(chosen), object), [len(own) for own in chosen.values()])
    return pd.DataFrame({"user_id": users, "item_id": items[np.concatenate([*chosen.values()])]})


def _in_proportion(counts: Ints, met: Ints, size: int, random: np.random.Generator) -> Ints:
    weights = counts.copy()
    weights[met] = 0
    if np.count_nonzero(weights) <= size:
        return np.flatnonzero(weights)
    return random.choice(len(weights), size, replace=False, p=weights / weights.sum())
