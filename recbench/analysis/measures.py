"""Metrics and slices of saved predictions, each for many draws of users."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from recbench.analysis.conditions import Condition
from recbench.core.arrays import Floats
from recbench.core.errors import InputError, unknown
from recbench.metrics.auc import ratio
from recbench.metrics.comparison import METRICS, exposure_slices, like_slices, resting_users
from recbench.metrics.ranking import RANKING_METRICS, per_user

OwnMetric: TypeAlias = Callable[..., float]
OwnSlice: TypeAlias = Callable[[pd.DataFrame], Any]
Metrics: TypeAlias = Iterable[str] | Mapping[str, OwnMetric]

DRAWS = 1000
# A metric from outside is called once for each draw, and only their variance is needed.
_OWN_DRAWS = 200
_POPULAR_SHARE = 0.2
_OF_CONFIDENCES = ("brier", "logloss")
_RANKING = re.compile(rf"({'|'.join(RANKING_METRICS)})@([1-9][0-9]{{0,3}})")


@dataclass(frozen=True)
class Metric:
    name: str
    own: OwnMetric | None = None

    def suits(self, condition: Condition) -> bool:
        if self.own is None and self.name in _OF_CONFIDENCES:
            return condition.has_confidences
        return condition.ranks == self._ranks

    def draws(self, rows: pd.DataFrame, arm: str, weights: Floats) -> Floats:
        """Its value for `arm` under each row of `weights`."""
        users, labels, scores = (rows[name].to_numpy() for name in ("user", "label", arm))
        if self.own:
            return np.array(
                [self._call(labels, scores, w[users]) for w in weights[: _OWN_DRAWS + 1]]
            )
        if self.name in METRICS:
            return METRICS[self.name](users, labels, scores, weights)
        if self._ranks:
            standing = rows[[arm, f"{arm}_above", f"{arm}_tied"]].to_numpy()
            own = per_user(users, standing, [int(self.name.partition("@")[2])])[self.name]
            return mean_draws(own.index.to_numpy(), own.to_numpy(), weights)
        # The log of one plus the odds of the wrong answer, which cannot overflow.
        losses = np.logaddexp(0, np.where(labels == 1, -scores, scores))
        return mean_draws(
            users, np.expm1(-losses) ** 2 if self.name == "brier" else losses, weights
        )

    def users(self, rows: pd.DataFrame) -> int:
        return resting_users(self.name, rows) if self.name in METRICS else rows["user"].nunique()

    @property
    def _ranks(self) -> bool:
        return self.own is None and bool(_RANKING.fullmatch(self.name))

    def _call(self, labels: Any, scores: Floats, weights: Floats) -> float:
        assert self.own
        if not (drawn := weights > 0).any():
            return np.nan
        value = float(self.own(labels[drawn], scores[drawn], sample_weight=weights[drawn]))
        return value if np.isfinite(value) else np.nan


def mean_draws(users: Any, values: Floats, weights: Floats) -> Floats:
    sums, counts = (np.bincount(users, each, weights.shape[1]) for each in (values, None))
    return ratio(weights @ sums, weights @ counts)


def usual_metrics(condition: Condition) -> list[Metric]:
    """The first is the one that the verdict is about."""
    k = condition.facts["ground"]["task.k"][-1]
    return [Metric(name) for name in ((f"ndcg@{k}", f"hr@{k}") if condition.ranks else METRICS)]


def further_metrics(asked: Metrics, conditions: list[Condition]) -> list[Metric]:
    built_in = [*METRICS, *_OF_CONFIDENCES]
    named = (
        asked
        if isinstance(asked, Mapping)
        else dict.fromkeys([asked] if isinstance(asked, str) else asked)
    )
    metrics = [Metric(name, own) for name, own in named.items()]
    for metric in metrics:
        is_built_in = metric.name in built_in or _RANKING.fullmatch(metric.name)
        if metric.own is None and not is_built_in:
            raise unknown("metric", metric.name, [*built_in, *(f"{m}@K" for m in RANKING_METRICS)])
        if metric.own and is_built_in:
            raise InputError(f"There is a metric named {metric.name} already. Rename yours.")
        if not any(metric.suits(condition) for condition in conditions):
            raise InputError(
                f"The metric {metric.name} suits none of these runs. Those with an @ are for topn, "
                "the others for like; brier and logloss need an LLM recommender."
            )
        for condition in (each for each in conditions if each.runs[0].is_outside and each.ranks):
            longest = condition.facts["ground"]["task.k"][-1]
            if metric.suits(condition) and int(metric.name.partition("@")[2]) > longest:
                raise InputError(
                    f"{condition.model} was asked for lists of {longest}, so chance might fill its "
                    f"{metric.name}. Export and score it again with a larger task.k."
                )
    return metrics


def slices_of(
    table: pd.DataFrame, ranks: bool, own: Mapping[str, OwnSlice]
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The slices by exposure, and the others. Under topn, they hold targets only."""
    others = {}
    if "item_train_rows" in table:
        counts = table["item_train_rows"]
        least = counts[~table["item_id"].duplicated()].quantile(1 - _POPULAR_SHARE, "higher")
        popular, cold = counts >= max(least, 1), table["user_train_rows"] == 0
        others = {"popular items": popular, "other items": ~popular}
        others |= {"cold users": cold, "warm users": ~cold} if cold.any() else {}
    by_exposure = exposure_slices(table) if ranks else like_slices(table)
    for name, choose in own.items():
        if name in (*others, *by_exposure, "exposure"):
            raise InputError(f"There is a slice named '{name}' already. Rename yours.")
        chosen = choose(table.drop(columns="user"))
        chosen = np.asarray(
            chosen.reindex(table.index) if isinstance(chosen, pd.Series) else chosen
        )
        if chosen.dtype != bool or chosen.shape != (len(table),):
            raise InputError(f"The slice '{name}' must give True or False for each row.")
        others[name] = pd.Series(chosen, table.index)
    counted = (table["label"] == 1) | (not ranks)
    return {k: v & counted for k, v in by_exposure.items()}, {
        k: v & counted for k, v in others.items()
    }
