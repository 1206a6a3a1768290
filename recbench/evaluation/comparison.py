"""Clean against dirty: every metric on every slice, with a paired bootstrap over users."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbench.evaluation.metrics import Floats, weighted_auc, weighted_uauc
from recbench.stages.digests import generator

METRICS = {"auc": weighted_auc, "uauc": weighted_uauc}

# With fewer users, resampling them says nothing: one user gives an interval of width zero.
FEWEST_USERS = 5
# With fewer users, a percentile interval tends to be too narrow, and the output says so.
ENOUGH_USERS = 30
# A draw without both classes has no AUC. Past this share, the rest are no fair sample.
_MOST_UNDEFINED_DRAWS = 0.05

Interval = tuple[float, float]


@dataclass(frozen=True)
class Result:
    """One metric on one slice. An undefined value is None."""

    metric: str
    slice: str
    n: int
    positives: int
    negatives: int
    users: int
    """The users who count toward this metric."""
    users_skipped: int
    """Users with one class only, whom UAUC leaves out."""
    interval_users: int
    """The users on whom the interval rests: for AUC, those who hold the rarer class."""
    baseline: float | None
    clean: float | None
    dirty: float | None
    delta: float | None
    ci: Interval | None
    relative: float | None
    relative_ci: Interval | None


@dataclass(frozen=True)
class ExposureEffect:
    """Δseen − Δunseen: what being leaked adds, beyond the change that every row shares."""

    metric: str
    interval_users: int
    """Those of the smaller of the two slices."""
    delta: float | None
    ci: Interval | None


@dataclass(frozen=True)
class Comparison:
    results: list[Result]
    exposure_effects: list[ExposureEffect]

    def result(self, metric: str, rows: str) -> Result:
        return next(r for r in self.results if (r.metric, r.slice) == (metric, rows))


def compare(predictions: pd.DataFrame, draws: int, seed: int) -> Comparison:
    """Score a table of `user_id, label, exposure, baseline, clean, dirty`.

    Every arm, slice and metric sees the same draws of users, so their differences are paired.
    """
    codes, names = pd.factorize(predictions["user_id"], sort=True)
    table = predictions.assign(user=codes)
    evenly = np.full(len(names), 1 / len(names))
    resampled = generator(seed, "bootstrap").multinomial(len(names), evenly, size=draws)
    # The first row is the sample itself, so estimates and intervals come from the same code.
    weights = np.vstack([np.ones(len(names)), resampled])

    results, effects = [], []
    for metric in METRICS:
        deltas, users = {}, {}
        for name, chosen in _slices(table).items():
            result, deltas[name] = _measure(metric, name, table[chosen], weights)
            users[name] = result.interval_users
            results.append(result)
        effect, fewest = deltas["seen"] - deltas["unseen"], min(users["seen"], users["unseen"])
        effects.append(ExposureEffect(metric, fewest, _estimate(effect), _interval(effect, fewest)))
    return Comparison(results, effects)


def _slices(table: pd.DataFrame) -> dict[str, pd.Series]:
    seen, hinted = table["exposure"] == "seen", table["exposure"] == "hinted"
    slices = {"all": seen | ~seen, "seen": seen, "unseen": ~seen}
    if hinted.any():
        # Histories hold liked items only, so hinted rows need negatives to be ranked against.
        slices["hinted"] = hinted | (~seen & (table["label"] == 0))
    return slices


def _measure(metric: str, name: str, rows: pd.DataFrame, weights: Floats) -> tuple[Result, Floats]:
    users, labels = rows["user"].to_numpy(), rows["label"].to_numpy()

    def over_draws(column: str, draws: Floats) -> Floats:
        if rows[column].isna().any():
            return np.full(len(draws), np.nan)
        return METRICS[metric](users, labels, rows[column].to_numpy(), draws)

    clean, dirty = over_draws("clean", weights), over_draws("dirty", weights)
    delta = dirty - clean
    relative = delta / np.where(clean > 0, clean, np.nan)
    classes = rows.groupby("user")["label"].nunique()
    skipped = int((classes == 1).sum()) if metric == "uauc" else 0
    counted = len(classes) - skipped
    resting = min(counted, *(len(np.unique(users[labels == label])) for label in (0, 1)))
    result = Result(
        metric=metric,
        slice=name,
        n=len(rows),
        positives=int(labels.sum()),
        negatives=int(len(labels) - labels.sum()),
        users=counted,
        users_skipped=skipped,
        interval_users=resting,
        baseline=_estimate(over_draws("baseline", weights[:1])),
        clean=_estimate(clean),
        dirty=_estimate(dirty),
        delta=_estimate(delta),
        ci=_interval(delta, resting),
        relative=_estimate(relative),
        relative_ci=_interval(relative, resting),
    )
    return result, delta


def _estimate(values: Floats) -> float | None:
    return None if np.isnan(values[0]) else float(values[0])


def _interval(values: Floats, users: int) -> Interval | None:
    undefined = np.isnan(values[1:]).mean()
    if users < FEWEST_USERS or np.isnan(values[0]) or undefined > _MOST_UNDEFINED_DRAWS:
        return None
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return float(low), float(high)
