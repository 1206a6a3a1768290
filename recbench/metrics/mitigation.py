"""What a mitigation costs a clean model, and how much of a leak's inflation it removes."""

from dataclasses import dataclass

import pandas as pd

from recbench.core.arrays import Floats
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
class MitigationResult:
    mitigation: str
    metric: str
    rows_kept: int
    seen_kept: int
    records_dropped: int
    effects: dict[str, float | None]
    """`inflation`, `remaining`, `removed` and `cost`."""
    ci: dict[str, Interval | None]
    share: float | None
    """Removed / inflation. None unless the inflation's interval lies above zero."""


def effect_draws(
    metric: str, table: pd.DataFrame, mitigated: pd.DataFrame, weights: Floats
) -> tuple[dict[str, Floats], int]:
    """The four effects in each draw of users, and the users on whom they rest.

    `mitigated` has `retained, clean, dirty` for each row of `table`.
    """
    arms = {arm: mitigated[arm].to_numpy() for arm in ("clean", "dirty")}
    kept = table.assign(**arms)[mitigated["retained"].to_numpy()]

    def measure(rows: pd.DataFrame, arm: str) -> Floats:
        return metric_draws(metric, rows, arm, weights)

    clean, guarded = measure(table, "clean"), measure(kept, "clean")
    inflation, remaining = measure(table, "dirty") - clean, measure(kept, "dirty") - guarded
    effects = {"inflation": inflation, "remaining": remaining, "removed": inflation - remaining}
    return effects | {"cost": clean - guarded}, resting_users(metric, kept)


def share_removed(
    removed: float | None, inflation: float | None, interval: Interval | None
) -> float | None:
    """A share of what may be nothing, or of a fall, would mean nothing."""
    if removed is None or inflation is None or interval is None or interval[0] <= 0:
        return None
    return removed / inflation


def compare_mitigated(
    name: str,
    predictions: pd.DataFrame,
    mitigated: pd.DataFrame,
    records_dropped: int,
    draws: int,
    seed: int,
) -> list[MitigationResult]:
    table, weights = with_draws(predictions, draws, seed)
    kept = table.loc[mitigated["retained"].to_numpy(), "exposure"]
    counts = len(kept), int((kept == "seen").sum()), records_dropped
    results = []
    for metric in METRICS:
        drawn, users = effect_draws(metric, table, mitigated, weights)
        effects = {effect: estimate_of(values) for effect, values in drawn.items()}
        ci = {effect: interval_of(values, users) for effect, values in drawn.items()}
        share = share_removed(effects["removed"], effects["inflation"], ci["inflation"])
        results.append(MitigationResult(name, metric, *counts, effects, ci, share))
    return results
