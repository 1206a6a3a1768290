"""Refusing scores that would turn into a wrong number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbench.core.arrays import Floats
from recbench.core.errors import RunError


def checked_scores(scores: ArrayLike, rows: pd.DataFrame, part: str) -> Floats:
    """One finite number for each of `rows`, which belong to the split's `part`."""
    if isinstance(scores, pd.Series) and not scores.index.equals(rows.index):
        raise RunError("Its scores are a Series in another order than the rows that it was given.")
    values = _numbers(scores)
    if values.shape != (len(rows),):
        raise RunError(f"It gave scores of shape {values.shape} for {len(rows):,} {part} rows.")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        others = f" and {len(bad) - 1:,} more" if len(bad) > 1 else ""
        row = name_row(rows, bad[0], part)
        value = "NaN" if np.isnan(values[bad[0]]) else "infinite"
        raise RunError(f"Its score is {value} for {row}{others}.")
    return values


def checked_catalogue(scores: ArrayLike, users: Sequence[str], items: Sequence[str]) -> Floats:
    """One finite number for each user and item."""
    if isinstance(scores, pd.DataFrame):
        for labels, ids in ((scores.index, users), (scores.columns, items)):
            if list(labels) not in (list(ids), list(range(len(ids)))):
                raise RunError("Its scores are a DataFrame in another order than users × items.")
    # Widening fp32 would change no order, and double the time of ranking.
    is_fp32 = isinstance(scores, np.ndarray) and scores.dtype == np.float32
    values, shape = np.asarray(scores) if is_fp32 else _numbers(scores), (len(users), len(items))
    if values.shape != shape:
        raise RunError(f"It gave scores of shape {values.shape} for {shape} users and items.")
    if not np.isfinite(values).all():
        user, item = np.argwhere(~np.isfinite(values))[0]
        raise RunError(
            f"Its score is {values[user, item]} for user {users[user]}, item {items[item]}."
        )
    return values


def _numbers(scores: ArrayLike) -> Floats:
    try:
        return np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise RunError(f"Its scores are not numbers: {error}.") from None


def name_row(rows: pd.DataFrame, position: Any, part: str) -> str:
    row = rows.iloc[position]
    if "text" in row:
        return f"{part} row {position} ({row['text'][:200]!r})"
    return f"{part} row {position} (user {row['user_id']}, item {row['item_id']})"
