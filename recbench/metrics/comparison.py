"""Clean against dirty: every metric on every slice, with a paired bootstrap over users."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.metrics.bootstrap import BLAS_ROWS, Bootstrap, with_draws
from recbench.metrics.measure import ArmRows, ChosenMetric, Draws, Lists
from recbench.metrics.results import WOULD_BE_SEEN, Comparison, ExposureEffect, Interval, Result

# With fewer users, resampling them says nothing: one user gives an interval of width zero.
FEWEST_USERS = 5
# A draw without both classes has no AUC. Past this share, the rest are no fair sample.
MOST_UNDEFINED_DRAWS = 0.05

_Delta = tuple[Floats, int]
"""In each draw, and the users on whom it rests."""

_UNDEFINED = Draws(np.array([np.nan]))


def compare_predictions(
    predictions: pd.DataFrame,
    metrics: Sequence[ChosenMetric],
    draws: int,
    seed: int,
    lists: Lists | None = None,
    all_users: int | None = None,
    unsliced: Collection[str] = (),
) -> Comparison:
    """Measure a table of `user_id, label, exposure, baseline, clean, dirty`.

    For top-N metrics each arm also has the columns `ARM_above` and `ARM_tied`, and `all_users`
    counts those with no target too. The metrics named in `unsliced` are given for all rows only.
    """
    if ranks := any(metric.k for metric in metrics):
        all_users = all_users or predictions["user_id"].nunique()
        predictions = predictions[predictions["label"] == 1]
    table, weights = with_draws(predictions, draws, seed)
    has_leak = table["dirty"].notna().any()
    arms = ("baseline", "clean", "dirty") if has_leak else ("baseline", "clean")
    results: dict[str, list[Result]] = {metric.name: [] for metric in metrics}
    deltas: dict[tuple[str, str], _Delta] = {}
    for needs in dict.fromkeys(metric.needs for metric in metrics):
        for name, chosen in slices_for(needs, table).items():
            rows, own_weights = table if chosen.all() else table[chosen], weights
            if needs == "ranks":
                # Once for all metrics and cutoffs, drop the users that the slice lacks.
                codes, present = pd.factorize(rows["user"], sort=True)
                rows = rows.assign(user=codes)
                own_weights = replace(weights, users=present.to_numpy())
            source = ArmRows(rows, lists)
            for metric in metrics:
                if metric.needs != needs or (name != "all" and metric.name in unsliced):
                    continue
                drawn = _arms(metric, source, arms, own_weights)
                counts = _counts(metric, source, drawn, all_users if ranks else None)
                results[metric.name].append(_result(metric.name, name, drawn, counts))
                deltas[metric.name, name] = _delta(drawn), counts["interval_users"]
    effects = [
        _exposure_effect(name, deltas[name, "seen"], deltas[name, "unseen"])
        for name in results
        if name not in unsliced
    ]
    return Comparison([each for own in results.values() for each in own], effects)


def slices_for(needs: str, table: pd.DataFrame) -> dict[str, pd.Series]:
    """Which rows of the predictions lie in each slice, for a metric with these `needs`."""
    seen = table["exposure"] == "seen"
    if needs == "lists":
        # A list belongs to no single target, so one seen target makes it seen.
        seen = table["user"].isin(table.loc[seen & (table["label"] == 1), "user"])
    slices = {"all": seen | ~seen, "seen": seen, "unseen": ~seen}
    if "would_be_seen" in table:
        slices[WOULD_BE_SEEN] = table["would_be_seen"]
    if needs in ("ranks", "lists"):
        return {name: rows & (table["label"] == 1) for name, rows in slices.items()}
    if (hinted := table["exposure"] == "hinted").any():
        # Histories hold liked items only, so hinted rows need negatives to be ranked against.
        slices["hinted"] = hinted | (~seen & (table["label"] == 0))
    return slices


def estimate_of(values: Floats) -> float | None:
    return None if np.isnan(values[0]) else float(values[0])


def interval_of(values: Floats, users: int) -> Interval | None:
    if users < FEWEST_USERS or np.isnan(values[0]):
        return None
    if np.isnan(values[1:]).mean() > MOST_UNDEFINED_DRAWS:
        return None
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return float(low), float(high)


def _arms(
    metric: ChosenMetric, source: ArmRows, arms: Sequence[str], weights: Bootstrap
) -> dict[str, Draws]:
    """Only a difference has an interval, so other arms get no draws."""
    # With a single row, the means of lists would be rounded otherwise than in stored results.
    sample = np.ones((BLAS_ROWS if metric.needs == "lists" else 1, weights.shape[1]))
    drawn = {"clean", "dirty"} if "dirty" in arms else set()
    return {arm: metric.draws(source, arm, weights if arm in drawn else sample) for arm in arms}


def _counts(
    metric: ChosenMetric, source: ArmRows, arms: dict[str, Draws], all_users: int | None
) -> dict[str, int]:
    rows, users = source.table, min(each.users for each in arms.values())
    likes = int(rows["label"].sum())
    counts = {"n": len(rows), "positives": likes, "negatives": len(rows) - likes}
    if metric.needs == "lists":
        counts = {"n": len(source.shown(metric.k)), "positives": 0, "negatives": 0}
    return counts | {
        "users": users,
        "users_skipped": (all_users or rows["user"].nunique()) - users,
        "interval_users": min(each.interval_users for each in arms.values()),
    }


def _result(metric: str, name: str, arms: dict[str, Draws], counts: dict[str, int]) -> Result:
    clean, dirty, delta = arms["clean"], arms.get("dirty", _UNDEFINED), _delta(arms)
    relative = delta / np.where(clean.values > 0, clean.values, np.nan)
    users = counts["interval_users"]
    ci, relative_ci = interval_of(delta, users), interval_of(relative, users)
    if ci and clean.leave_one_out is not None and dirty.leave_one_out is not None:
        without = dirty.leave_one_out - clean.leave_one_out
        half = NormalDist().inv_cdf(0.975) * float(np.sqrt((len(without) - 1) * without.var()))
        ci, relative_ci = (float(delta[0]) - half, float(delta[0]) + half), None
    return Result(
        metric=metric,
        slice=name,
        **counts,
        baseline=estimate_of(arms["baseline"].values),
        clean=estimate_of(clean.values),
        dirty=estimate_of(dirty.values),
        delta=estimate_of(delta),
        ci=ci,
        relative=estimate_of(relative),
        relative_ci=relative_ci,
    )


def _exposure_effect(metric: str, seen: _Delta, unseen: _Delta) -> ExposureEffect:
    effect, fewest = seen[0] - unseen[0], min(seen[1], unseen[1])
    return ExposureEffect(metric, fewest, estimate_of(effect), interval_of(effect, fewest))


def _delta(arms: dict[str, Draws]) -> Floats:
    return arms.get("dirty", _UNDEFINED).values - arms["clean"].values
