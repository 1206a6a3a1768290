"""Which events take part. Each filter takes events in order by user, and says which to keep."""

import hashlib

import numpy as np
import pandas as pd

from recbench.core.arrays import Mask
from recbench.core.errors import InputError
from recbench.core.sorting import stable_order
from recbench.data.options import SampleOptions
from recbench.data.order import codes, pair_codes


def once_per_pair(ordered: pd.DataFrame, keep: str) -> Mask:
    """The `first` or `last` row of each user and item."""
    pairs = pair_codes(ordered)
    order = stable_order(pairs)
    pairs = pairs[order]
    others = order[1:] if keep == "first" else order[:-1]
    kept = np.ones(len(ordered), bool)
    kept[others[pairs[1:] == pairs[:-1]]] = False
    return kept


def with_at_least(events: pd.DataFrame, rows: int, among: Mask) -> Mask:
    """One pass: rows whose user and item both have this many rows `among` those still kept."""
    kept = among.copy()
    for name in ("user_id", "item_id"):
        ids = codes(events[name])
        kept &= np.bincount(ids[among], minlength=len(events[name].cat.categories))[ids] >= rows
    return kept


def core(events: pd.DataFrame, rows: int) -> Mask:
    """The k-core. Dropping a user can push an item under the limit, so passes repeat."""
    kept = np.ones(len(events), bool)
    while (narrower := with_at_least(events, rows, kept)).sum() < kept.sum():
        kept = narrower
    return kept


def dense_sample(ordered: pd.DataFrame, options: SampleOptions) -> Mask:
    """A fixed slice, chosen by counts and hashes alone: it looks at no rating and no seed."""
    users, items = codes(ordered["user_id"]), codes(ordered["item_id"])
    popular = np.isin(items, np.argsort(-np.bincount(items), kind="stable")[: options.items])
    eligible = np.flatnonzero(np.bincount(users[popular]) >= options.rows_per_user)
    if len(eligible) < options.users:
        raise InputError(
            f"The sample needs {options.users} users with {options.rows_per_user} ratings among "
            f"the {options.items} most rated items, and the data has {len(eligible)}. "
            "Lower sample.users or sample.rows_per_user, or set sample=null."
        )
    names = ordered["user_id"].cat.categories
    chosen = sorted(eligible, key=lambda user: hashlib.sha256(names[user].encode()).digest())
    kept = popular & np.isin(users, chosen[: options.users])
    kept[kept] = pd.Series(users[kept]).groupby(users[kept]).cumcount() < options.rows_per_user
    return kept
