"""The built-in metrics, on plain arrays."""

from functools import cache

import numpy as np
import pandas as pd

from recbench.core.registry import Registry
from recbench.metrics.measure import ArmRows, resolve_metrics


@cache
def built_in(name):
    return resolve_metrics([name], Registry())[0]


def ranking_metrics(ranked, k, names=("hr", "ndcg", "recall", "mrr")):
    """Of one user, from what `rank_targets` gives."""
    rows = pd.DataFrame(ranked, columns=["clean", "clean_above", "clean_tied"]).assign(user=0)
    metrics = [built_in(f"{name}@{k}") for name in names]
    return pd.Series(
        {m.name: m.draws(ArmRows(rows), "clean", np.ones((1, 1))).values[0] for m in metrics}
    )
