"""The model's score on all rows and on each kind of row, with a bootstrap over users."""

from dataclasses import dataclass

import pandas as pd

from recbench.metrics.comparison import (
    METRICS,
    estimate_of,
    interval_of,
    metric_draws,
    resting_users,
    with_draws,
)
from recbench.metrics.results import Interval


@dataclass(frozen=True)
class SliceScore:
    """One metric on one slice. An undefined value is None."""

    metric: str
    slice: str
    n: int
    positives: int
    negatives: int
    interval_users: int
    score: float | None
    ci: Interval | None
    delta: float | None
    """This slice's score less that of all rows."""
    delta_ci: Interval | None


def measure_slices(rows: pd.DataFrame, draws: int, seed: int) -> list[SliceScore]:
    """`rows` has `user_id, label, score, known`, and `flagged` unless the screen abstained.

    The flags stay as they are in every draw.
    """
    table, weights = with_draws(rows, draws, seed)
    slices = {"all": table}
    if "flagged" in table:
        slices |= {"unflagged": table[~table["flagged"]], "flagged": table[table["flagged"]]}
    if table["known"].any():
        slices["known"] = table[table["known"]]

    results = []
    for metric in METRICS:
        drawn = {name: metric_draws(metric, own, "score", weights) for name, own in slices.items()}
        for name, own in slices.items():
            likes, users = int(own["label"].sum()), resting_users(metric, own)
            counts = len(own), likes, len(own) - likes, users
            level = estimate_of(drawn[name]), interval_of(drawn[name], users)
            change = drawn[name] - drawn["all"]
            delta = estimate_of(change), interval_of(change, users)
            results.append(SliceScore(metric, name, *counts, *level, *delta))
    return results
