"""Which metrics a report measures on each condition, and their draws on each slice of its rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from recbench.analysis.conditions import Condition
from recbench.core.arrays import Floats
from recbench.core.errors import InputError, RecbenchError
from recbench.core.options import Options
from recbench.core.registry import Registry
from recbench.metrics.bootstrap import with_draws
from recbench.metrics.comparison import slices_for
from recbench.metrics.measure import ArmRows, ChosenMetric, resolve_metrics
from recbench.metrics.metric import Metric
from recbench.metrics.targets import CHOOSING_LENGTH
from recbench.store.reading import StoredRun
from recbench.tasks.choice import TASKS

OwnMetric: TypeAlias = Callable[..., float]
OwnSlice: TypeAlias = Callable[[pd.DataFrame], Any]
Metrics: TypeAlias = Iterable[str] | Mapping[str, OwnMetric]
Asked: TypeAlias = Mapping[str, OwnMetric | None]
"""Further metrics by name, each with its function if it is no plugin."""
Masks: TypeAlias = dict[str, pd.Series]

DRAWS = 1000
# A plain function is called once for each draw, and only their variance is needed.
FUNCTION_DRAWS = 200
_POPULAR_SHARE = 0.2


class _Function(Metric):
    """A function that is called as scikit-learn's metrics are."""

    needs = "scores"
    function: OwnMetric

    def compute(self, rows: pd.DataFrame, weights: Floats) -> Floats:
        labels, scores, users = (rows[name].to_numpy() for name in ("label", "score", "user"))
        values = np.full(len(weights), np.nan)
        for at, own in enumerate(draw[users] for draw in weights):
            if (drawn := own > 0).any():
                values[at] = self.function(labels[drawn], scores[drawn], sample_weight=own[drawn])
        return np.where(np.isfinite(values), values, np.nan)


class Sample:
    """The rows of several seeds, and the draws of users that all runs on those rows get."""

    def __init__(self, runs: Sequence[StoredRun], draws: int = DRAWS) -> None:
        first, self.weights = with_draws(runs[0].table, draws, seed=0)
        self.runs, self.tables = runs, [run.table.assign(user=first["user"]) for run in runs]

    def measure(
        self, metric: ChosenMetric, arms: Sequence[str], masks: Sequence[pd.Series] = ()
    ) -> tuple[dict[str, Floats], int]:
        """Seeds × draws for each arm, and the users on whom they rest. By default, on all rows."""
        masks = masks or [slices_for(metric.needs, table)["all"] for table in self.tables]
        weights = self.weights
        if issubclass(metric.plugin, _Function):
            weights = replace(weights, draws=min(weights.draws, FUNCTION_DRAWS))
        seeds = [
            {arm: metric.draws(ArmRows(table[mask], run.lists), arm, weights) for arm in arms}
            for run, table, mask in zip(self.runs, self.tables, masks, strict=True)
        ]
        users = np.mean([min(each.interval_users for each in own.values()) for own in seeds])
        return {arm: np.array([own[arm].values for own in seeds]) for arm in arms}, round(users)


def usual_metrics(condition: Condition) -> list[str]:
    """The first is the one that the verdict is about."""
    result = condition.result
    return [result.headline, f"hr@{result.settings.task.k[-1]}" if result.ranks else "uauc"]


def names_in(given: Iterable[str]) -> list[str]:
    """One name may stand alone."""
    return [given] if isinstance(given, str) else list(given)


def further_metrics(
    conditions: Sequence[Condition], asked: Asked, registry: Registry
) -> tuple[dict[Condition, list[ChosenMetric]], dict[str, str]]:
    """Each condition's metrics from its runs' `task.metrics` and from `asked`.

    One that was asked for must be measurable. A run's own may be left out: the second dictionary
    says why.
    """
    found: dict[Condition, list[ChosenMetric]] = {condition: [] for condition in conditions}
    by_name: dict[str, ChosenMetric] = {}
    left_out = {}
    for condition, own in found.items():
        tasks = [run.result.settings.task for run in condition.runs]
        for entry in {repr(e): e for task in tasks for e in task.metrics or ()}.values():
            name = entry.name or ""
            try:
                if name.partition("@")[0] not in registry.of_kind("metric"):
                    raise InputError("Its plugin was not found. Name its folder with --plugins.")
                for metric in resolve_metrics([entry], registry, tasks[0].k):
                    if by_name.setdefault(metric.name, metric) != metric:
                        raise InputError("Other runs give it other options. Report on them apart.")
                    if metric.applies(condition.has_leak):
                        own.append(_measurable(metric, condition))
            except RecbenchError as error:
                left_out[name] = str(error)

    for name in asked:
        for condition, metric in suited_metrics(name, asked, conditions, by_name, registry):
            found[condition].append(metric)
    return found, left_out


def suited_metrics(
    name: str,
    asked: Asked,
    conditions: Sequence[Condition],
    known: Mapping[str, ChosenMetric],
    registry: Registry,
) -> list[tuple[Condition, ChosenMetric]]:
    """What `name` stands for in each condition that it suits. `known` ones keep their options."""
    suited = [
        (condition, known.get(metric.name, metric))
        for condition in conditions
        for metric in _resolve(name, asked.get(name), registry, condition.result.settings.task.k)
        if metric.needs in TASKS[condition.result.task].contains
        and (metric.needs != "probabilities" or condition.has_confidences)
        and metric.applies(condition.has_leak)
    ]
    if not suited:
        raise InputError(
            f"The metric {name} suits none of these runs. One of ranks or lists is for topn, "
            "and one of scores for like; one of probabilities needs an LLM recommender, and "
            "one that compares the arms needs a leak."
        )
    return [(condition, _measurable(metric, condition)) for condition, metric in suited]


def other_slices(table: pd.DataFrame, own: Mapping[str, OwnSlice]) -> Masks:
    """The slices that are not by exposure."""
    slices = {}
    if "item_train_rows" in table:
        counts = table["item_train_rows"]
        least = counts[~table["item_id"].duplicated()].quantile(1 - _POPULAR_SHARE, "higher")
        popular, cold = counts >= max(least, 1), table["user_train_rows"] == 0
        slices = {"popular items": popular, "other items": ~popular}
        slices |= {"cold users": cold, "warm users": ~cold} if cold.any() else {}
    for name, choose in own.items():
        if name in (*slices, *slices_for("scores", table), "exposure"):
            raise InputError(f"There is a slice named '{name}' already. Rename yours.")
        given = choose(table.drop(columns="user"))
        chosen = np.asarray(given.reindex(table.index) if isinstance(given, pd.Series) else given)
        if chosen.dtype != bool or chosen.shape != (len(table),):
            raise InputError(f"The slice '{name}' must give True or False for each row.")
        slices[name] = pd.Series(chosen, table.index)
    return slices


def _resolve(
    name: str, function: OwnMetric | None, registry: Registry, cutoffs: Sequence[int]
) -> list[ChosenMetric]:
    if function is None:
        return resolve_metrics([name], registry, cutoffs)
    try:
        resolve_metrics([name], registry)
    except InputError:
        plugin = type("Own", (_Function,), {"name": name, "function": staticmethod(function)})
        return [ChosenMetric(plugin, Options())]
    raise InputError(f"There is a metric named {name} already. Rename yours.")


def _measurable(metric: ChosenMetric, condition: Condition) -> ChosenMetric:
    result, longest = condition.result, condition.result.settings.task.k[-1]
    if result.is_outside and metric.k > longest:
        raise InputError(
            f"{condition.model} was asked for lists of {longest}, so chance might fill its "
            f"{metric.name}. Export and score it again with a larger task.k."
        )
    if result.lists and metric.k > (length := max(longest, CHOOSING_LENGTH)):
        raise InputError(
            f"{condition.model} was asked for lists of {length}, which are too short for "
            f"{metric.name}. Run it again with {metric.k} among its task.k."
        )
    if result.beams and metric.k > result.beams:
        raise InputError(
            f"{condition.model} searched with {result.beams} beams, which find too few items for "
            f"{metric.name}. Run it again with {metric.name} among its task.metrics."
        )
    Sample(condition.runs, draws=1).measure(metric, ["clean"])
    return metric
