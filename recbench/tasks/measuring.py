"""Measuring a task's predictions."""

from collections.abc import Sequence

import pandas as pd

from recbench.metrics.auc import auc
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import ChosenMetric, Lists
from recbench.metrics.metric import Catalogue
from recbench.metrics.ranking import mean_ndcg
from recbench.metrics.results import Comparison
from recbench.tasks.base import Predictions, Task
from recbench.tasks.topn import TopN


def measure_task(
    task: Task,
    metrics: Sequence[ChosenMetric],
    predictions: pd.DataFrame,
    lists: pd.DataFrame | None,
    draws: int,
    seed: int,
) -> Comparison:
    """Every metric on every slice. `lists` are those of `Task.lists`.

    The task's own metrics of lists are sliced only if `task.metrics` names them.
    """
    if not isinstance(task, TopN):
        return compare_predictions(predictions, metrics, draws, seed)
    asked = {entry.name for entry in task.options.metrics or ()}
    unsliced = [
        each.name
        for each in metrics
        if each.needs == "lists" and not asked & {each.name, each.plugin.name}
    ]
    assert lists is not None
    shown = Lists(lists, task.list_length, Catalogue(len(task.popularity), task.popularity))
    return compare_predictions(predictions, metrics, draws, seed, shown, len(task.users), unsliced)


def criterion_of(task: Task, predictions: Predictions) -> float:
    """The task's `criterion`, computed as the training loops do."""
    if not task.ranks:
        return auc(task.scored["label"], predictions.scores[:, 0])
    targets = task.scored[task.scored["label"] == 1]
    return mean_ndcg(pd.factorize(targets["user_id"])[0], predictions.scores[targets.index])
