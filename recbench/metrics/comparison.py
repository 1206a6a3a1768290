"""Clean against dirty: every metric on every slice, with a paired bootstrap over users."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.metrics.auc import ratio, weighted_auc, weighted_uauc
from recbench.metrics.lists import coverage, jackknife_error
from recbench.metrics.ranking import per_user
from recbench.metrics.results import WOULD_BE_SEEN, Comparison, ExposureEffect, Interval, Result

METRICS = {"auc": weighted_auc, "uauc": weighted_uauc}

# With fewer users, resampling them says nothing: one user gives an interval of width zero.
FEWEST_USERS = 5
# A draw without both classes has no AUC. Past this share, the rest are no fair sample.
MOST_UNDEFINED_DRAWS = 0.05

_ARMS = ("baseline", "clean", "dirty")
_UNDEFINED = np.array([np.nan])


@dataclass(frozen=True)
class _Measured:
    """One metric on one slice: each arm's value in every draw, and the counts of a `Result`."""

    draws: dict[str, Floats]
    counts: dict[str, int]


def compare(predictions: pd.DataFrame, draws: int, seed: int) -> Comparison:
    """Score a table of `user_id, label, exposure, baseline, clean, dirty`."""
    table, weights = with_draws(predictions, draws, seed)
    slices = like_slices(table)
    return _comparison(
        {
            metric: {
                name: _classified(metric, table[rows], weights) for name, rows in slices.items()
            }
            for metric in METRICS
        }
    )


def compare_rankings(
    predictions: pd.DataFrame, cutoffs: Sequence[int], all_users: int, draws: int, seed: int
) -> Comparison:
    """The same for standings: each arm also has the columns `ARM_above` and `ARM_tied`.

    A slice's targets are ranked with the other slice's taken out.
    """
    table, weights = with_draws(predictions[predictions["label"] == 1], draws, seed)
    measured: dict[str, dict[str, _Measured]] = {}
    for name, rows in exposure_slices(table).items():
        for metric, values in _ranked(table[rows], cutoffs, all_users, weights).items():
            measured.setdefault(metric, {})[name] = values
    return _comparison(measured)


def compare_lists(
    lists: pd.DataFrame,
    popularity: pd.Series,
    cutoffs: Sequence[int],
    all_users: int,
    draws: int,
    seed: int,
    has_pair: bool = False,
) -> list[Result]:
    """Coverage and popularity of a table of `user_id`, `rank` and each arm's item, or None.

    `popularity` has a value for every item of the catalogue. Only `has_pair` tells a dirty arm
    that listed nothing from no dirty arm.
    """
    table, weights = with_draws(lists, draws, seed)
    arms, users = _ARMS[: 2 + (has_pair or table["dirty"].notna().any())], weights.shape[1]
    covered, popular = [], []
    for k in cutoffs:
        shown = table[table["rank"] <= k]
        counts = {"n": len(shown), "positives": 0, "negatives": 0, "users": users}
        counts |= {"users_skipped": all_users - users, "interval_users": users}
        own = {arm: shown[arm].map(popularity).groupby(shown["user"]).mean() for arm in arms}
        popular.append(_popularity_result(f"popularity@{k}", own, weights, counts))
        shares = {arm: coverage(shown["user"], shown[arm], len(popularity)) for arm in arms}
        covered.append(_coverage_result(f"coverage@{k}", shares, counts))
    return covered + popular


def _popularity_result(
    metric: str, own: dict[str, pd.Series], weights: Floats, counts: dict[str, int]
) -> Result:
    """A list with no item has no popularity, so each arm's mean is over its other lists."""
    means = {
        arm: ratio(weights @ each.fillna(0).to_numpy(), weights @ each.notna().to_numpy())
        for arm, each in own.items()
    }
    fewest = int(min(each.count() for each in own.values()))
    skipped = counts["users_skipped"] + counts["users"] - fewest
    counts = counts | {"users": fewest, "users_skipped": skipped, "interval_users": fewest}
    return _result(metric, "all", _Measured(means, counts))


def _coverage_result(
    metric: str, shares: dict[str, tuple[float, Floats]], counts: dict[str, int]
) -> Result:
    """A bootstrap draw repeats users and so covers less. The jackknife has no such bias."""
    estimates = {arm: np.array([share]) for arm, (share, _) in shares.items()}
    result = _result(metric, "all", _Measured(estimates, counts | {"interval_users": 0}))
    result = replace(result, interval_users=result.users)
    if result.delta is None or result.users < FEWEST_USERS:
        return result
    half = NormalDist().inv_cdf(0.975) * jackknife_error(shares["dirty"][1] - shares["clean"][1])
    return replace(result, ci=(result.delta - half, result.delta + half))


def with_draws(predictions: pd.DataFrame, draws: int, seed: int) -> tuple[pd.DataFrame, Floats]:
    """Every arm, slice and metric sees the same draws of users, so their differences are paired."""
    codes, names = pd.factorize(predictions["user_id"], sort=True)
    evenly = np.full(len(names), 1 / len(names))
    resampled = generator(seed, "bootstrap").multinomial(len(names), evenly, size=draws)
    # The first row is the sample itself, so estimates and intervals come from the same code.
    return predictions.assign(user=codes), np.vstack([np.ones(len(names)), resampled])


def exposure_slices(table: pd.DataFrame) -> dict[str, pd.Series]:
    seen = table["exposure"] == "seen"
    slices = {"all": seen | ~seen, "seen": seen, "unseen": ~seen}
    return slices | ({WOULD_BE_SEEN: table["would_be_seen"]} if "would_be_seen" in table else {})


def like_slices(table: pd.DataFrame) -> dict[str, pd.Series]:
    slices, hinted = exposure_slices(table), table["exposure"] == "hinted"
    if hinted.any():
        # Histories hold liked items only, so hinted rows need negatives to be ranked against.
        slices["hinted"] = hinted | (slices["unseen"] & (table["label"] == 0))
    return slices


def resting_users(metric: str, rows: pd.DataFrame) -> int:
    """The users on whom an interval rests: those who count, or who hold the rarer class."""
    counted = rows.groupby("user")["label"].nunique() > (metric == "uauc")
    rarer = min(rows.loc[rows["label"] == label, "user"].nunique() for label in (0, 1))
    return int(min(counted.sum(), rarer))


def metric_draws(metric: str, rows: pd.DataFrame, column: str, weights: Floats) -> Floats:
    """One of `METRICS` for the scores in `column`, under each row of `weights`."""
    users, labels, scores = (rows[name].to_numpy() for name in ("user", "label", column))
    return METRICS[metric](users, labels, scores, weights)


def _classified(metric: str, rows: pd.DataFrame, weights: Floats) -> _Measured:
    has_pair = not rows["dirty"].isna().any()
    draws = {
        arm: metric_draws(metric, rows, arm, _needed(weights, arm, has_pair))
        for arm in _ARMS[: 2 + has_pair]
    }
    classes = rows.groupby("user")["label"].nunique()
    skipped = int((classes == 1).sum()) if metric == "uauc" else 0
    counts = _counts(rows, len(classes) - skipped, skipped, resting_users(metric, rows))
    return _Measured(draws, counts)


def _ranked(
    rows: pd.DataFrame, cutoffs: Sequence[int], all_users: int, weights: Floats
) -> dict[str, _Measured]:
    has_pair, counted = not rows["dirty"].isna().any(), rows["user"].nunique()
    means = {}
    for arm in _ARMS[: 2 + has_pair]:
        standing = rows[[arm, f"{arm}_above", f"{arm}_tied"]].to_numpy()
        own = per_user(rows["user"].to_numpy(), standing, cutoffs)
        counts = _needed(weights, arm, has_pair)[:, own.index]
        means[arm] = {m: ratio(counts @ own[m].to_numpy(), counts.sum(axis=1)) for m in own}
    counts_of_rows = _counts(rows, counted, all_users - counted, counted)
    return {
        metric: _Measured({arm: means[arm][metric] for arm in means}, counts_of_rows)
        for metric in means["clean"]
    }


def _needed(weights: Floats, arm: str, has_pair: bool) -> Floats:
    """Only a difference has an interval."""
    return weights if has_pair and arm != "baseline" else weights[:1]


def _counts(rows: pd.DataFrame, users: int, skipped: int, resting: int) -> dict[str, int]:
    positives = int(rows["label"].sum())
    sizes = {"n": len(rows), "positives": positives, "negatives": len(rows) - positives}
    return sizes | {"users": users, "users_skipped": skipped, "interval_users": resting}


def _comparison(measured: dict[str, dict[str, _Measured]]) -> Comparison:
    results, effects = [], []
    for metric, slices in measured.items():
        results += [_result(metric, name, each) for name, each in slices.items()]
        seen, unseen = slices["seen"], slices["unseen"]
        effect = _delta(seen) - _delta(unseen)
        fewest = min(each.counts["interval_users"] for each in (seen, unseen))
        effects.append(
            ExposureEffect(metric, fewest, estimate_of(effect), interval_of(effect, fewest))
        )
    return Comparison(results, effects)


def _result(metric: str, name: str, measured: _Measured) -> Result:
    delta, clean = _delta(measured), measured.draws["clean"]
    relative = delta / np.where(clean > 0, clean, np.nan)
    users = measured.counts["interval_users"]
    return Result(
        metric=metric,
        slice=name,
        **measured.counts,
        baseline=estimate_of(measured.draws["baseline"]),
        clean=estimate_of(clean),
        dirty=estimate_of(measured.draws.get("dirty", _UNDEFINED)),
        delta=estimate_of(delta),
        ci=interval_of(delta, users),
        relative=estimate_of(relative),
        relative_ci=interval_of(relative, users),
    )


def _delta(measured: _Measured) -> Floats:
    return measured.draws.get("dirty", _UNDEFINED) - measured.draws["clean"]


def estimate_of(values: Floats) -> float | None:
    return None if np.isnan(values[0]) else float(values[0])


def interval_of(values: Floats, users: int) -> Interval | None:
    if users < FEWEST_USERS or np.isnan(values[0]):
        return None
    if np.isnan(values[1:]).mean() > MOST_UNDEFINED_DRAWS:
        return None
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return float(low), float(high)
