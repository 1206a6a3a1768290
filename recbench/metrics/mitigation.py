"""What a mitigation costs a clean model, and how much of a leak's inflation it removes."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from recbench.core.arrays import Floats
from recbench.metrics.bootstrap import Bootstrap, with_draws
from recbench.metrics.comparison import estimate_of, interval_of
from recbench.metrics.measure import ArmRows, ChosenMetric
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
    metric: ChosenMetric, table: pd.DataFrame, mitigated: pd.DataFrame, weights: Bootstrap
) -> tuple[dict[str, Floats], int]:
    """The four effects in each draw of users, and the users on whom they rest.

    `mitigated` has `retained, clean, dirty` for each row of `table`. A loss changes its sign, so
    that a positive inflation always flatters the model, and a positive cost always harms it.
    """
    arms = {arm: mitigated[arm].to_numpy() for arm in ("clean", "dirty")}
    kept = table.assign(**arms)[mitigated["retained"].to_numpy()]
    drawn = [metric.draws(ArmRows(rows), arm, weights) for rows in (table, kept) for arm in arms]
    sign = 1 if metric.plugin.higher_is_better else -1
    clean, dirty, kept_clean, kept_dirty = (sign * each.values for each in drawn)
    inflation, remaining = dirty - clean, kept_dirty - kept_clean
    effects = {"inflation": inflation, "remaining": remaining, "removed": inflation - remaining}
    return effects | {"cost": clean - kept_clean}, min(each.interval_users for each in drawn[2:])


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
    metrics: Sequence[ChosenMetric],
    draws: int,
    seed: int,
) -> list[MitigationResult]:
    table, weights = with_draws(predictions, draws, seed)
    kept = table.loc[mitigated["retained"].to_numpy(), "exposure"]
    counts = len(kept), int((kept == "seen").sum()), records_dropped
    results = []
    for metric in metrics:
        drawn, users = effect_draws(metric, table, mitigated, weights)
        effects = {effect: estimate_of(values) for effect, values in drawn.items()}
        ci = {effect: interval_of(values, users) for effect, values in drawn.items()}
        share = share_removed(effects["removed"], effects["inflation"], ci["inflation"])
        results.append(MitigationResult(name, metric.name, *counts, effects, ci, share))
    return results
