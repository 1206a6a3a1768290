"""Sampling the negatives against which a user's targets are ranked."""

import numpy as np
import pandas as pd

from recbench.core.digests import generator


def sample_candidates(
    targets: pd.DataFrame, masked: pd.DataFrame, items: pd.Index, negatives: int, seed: int
) -> pd.DataFrame:
    """Each user's targets and that many other items, sorted, so that no place tells them apart.

    The draw is uniform over the items that the user has not met, and is the user's own: it does
    not change with the other users.
    """
    known = pd.concat([targets, masked])
    places, own_rows = items.get_indexer(known["item_id"]), known.groupby("user_id").indices
    chosen = {}
    for user in sorted(targets["user_id"].unique()):
        rows = own_rows[user]
        shuffled = generator(seed, "candidates", user).permutation(len(items))
        drawn = shuffled[~np.isin(shuffled, places[rows])][:negatives]
        chosen[user] = np.sort(np.append(drawn, places[rows[rows < len(targets)]]))
    users = np.repeat(np.array(list(chosen), object), [len(own) for own in chosen.values()])
    return pd.DataFrame({"user_id": users, "item_id": items[np.concatenate([*chosen.values()])]})
