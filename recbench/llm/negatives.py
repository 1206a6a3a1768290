"""Under topn a yes/no model needs rows to say No to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recbench.core.digests import generator
from recbench.core.errors import InputError


def with_negatives(
    rows: pd.DataFrame, train: pd.DataFrame, items: Sequence[str], seed: int
) -> pd.DataFrame:
    """`rows`, and for each like a copy with a training item that its user has in neither table.

    A user goes through `items` in an order of their own, so leaked rows change few negatives.
    """
    titles = train.drop_duplicates("item_id").set_index("item_id")["title"].reindex(items)
    untrained, known = titles.isna().to_numpy(), pd.concat([train, rows])
    places, own_rows = titles.index.get_indexer(known["item_id"]), known.groupby("user_id").indices
    negatives = rows[rows["label"] == 1].assign(label=0)
    drawn = np.empty(len(negatives), np.int64)
    for user, own in negatives.groupby("user_id").indices.items():
        order = generator(seed, "negatives", user).permutation(len(items))
        unmet = order[~untrained[order] & ~np.isin(order, places[own_rows[user]])]
        if not len(unmet):
            raise InputError(f"The user {user} has every item, so no negative can be sampled.")
        drawn[own] = np.resize(unmet, len(own))
    negatives = negatives.assign(item_id=titles.index[drawn], title=titles.array[drawn])
    return pd.concat([rows, negatives], ignore_index=True)
