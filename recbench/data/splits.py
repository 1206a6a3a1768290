"""Putting events in order, sampling them, and cutting them into parts."""

import hashlib
from fractions import Fraction

import numpy as np
import pandas as pd

from recbench.config import SampleOptions, SplitOptions
from recbench.errors import InputError

PARTS = ("train", "valid", "test")


def in_time_order(events: pd.DataFrame) -> pd.DataFrame:
    """By user, then time. A hash orders events of one second: ids would put old films first."""
    tie = _hashes(events["user_id"], "user") + _hashes(events["item_id"], "item")
    # Without this mixing, all users would put tied items in the same cyclic order.
    tie = (tie ^ (tie >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    ordered = events.assign(tie=tie).sort_values(["user_id", "timestamp", "tie", "rating"])
    return ordered.drop(columns="tie").reset_index(drop=True)


def dense_sample(ordered: pd.DataFrame, options: SampleOptions) -> pd.DataFrame:
    """A fixed slice, chosen by counts and hashes alone: it looks at no rating and no seed."""
    raters = ordered["item_id"].value_counts()
    items = sorted(raters.index, key=lambda item: (-raters[item], item))[: options.items]
    popular = ordered[ordered["item_id"].isin(items)]
    activity = popular["user_id"].value_counts()
    eligible = sorted(activity.index[activity >= options.rows_per_user], key=_scrambled)
    if len(eligible) < options.users:
        raise InputError(
            f"The sample needs {options.users} users with {options.rows_per_user} ratings among "
            f"the {options.items} most rated items, and the data has {len(eligible)}. "
            "Lower sample.users or sample.rows_per_user, or set sample=null."
        )
    chosen = popular[popular["user_id"].isin(eligible[: options.users])]
    return chosen.groupby("user_id").head(options.rows_per_user).reset_index(drop=True)


def user_time_parts(ordered: pd.DataFrame, options: SplitOptions) -> pd.Series:
    """Each user's last rows are `test`, those before them `valid`; both counts round down."""
    by_user = ordered.groupby("user_id")
    size, from_end = by_user["item_id"].transform("size"), by_user.cumcount(ascending=False)
    test, valid = share_of(size, options.test), share_of(size, options.valid)
    parts = np.select([from_end < test, from_end < test + valid], ["test", "valid"], "train")
    return pd.Series(parts, index=ordered.index, dtype=object)


def share_of(count: pd.Series, share: float) -> pd.Series:
    """`count * share` rounded down, exactly: in floating point, 100 * 0.29 falls short of 29."""
    exact = Fraction(share).limit_denominator(10**6)
    return count * exact.numerator // exact.denominator


def _hashes(ids: pd.Series, salt: str) -> np.ndarray:
    return np.asarray(pd.util.hash_array(ids.to_numpy(), hash_key=salt * 4))


def _scrambled(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
