"""The tasks by name, and the metrics that a run reports."""

from recbench.core.errors import InputError
from recbench.core.options import Choice, with_defaults
from recbench.core.registry import Registry
from recbench.metrics.measure import ChosenMetric, resolve_metrics
from recbench.metrics.targets import CHOOSING_LENGTH
from recbench.model import Model, only_lists
from recbench.tasks.base import Task
from recbench.tasks.like import Like
from recbench.tasks.options import TaskOptions
from recbench.tasks.topn import TopN

TASKS: dict[str, type[Task]] = {"like": Like, "topn": TopN}


def choose_metrics(task: TaskOptions, model: type[Model], registry: Registry) -> list[ChosenMetric]:
    """The task's own metrics, then those of `task.metrics`, if they suit the task and the model.

    Their plugins belong in the key of a study's cell, but in no stage's.
    """
    own = TASKS[task.name]
    metrics = resolve_metrics([*own.metrics, *(task.metrics or ())], registry, task.k)
    for metric in metrics:
        fault = f"The metric {metric.name} needs {metric.needs}"
        if metric.needs not in own.contains:
            able = next(name for name, each in TASKS.items() if metric.needs in each.contains)
            raise InputError(f"{fault}, which the task {task.name} lacks. Use --task {able}.")
        if metric.needs == "probabilities" and not model.uses_backbone:
            raise InputError(f"{fault}, which only LLM recommenders give. {model.name} is none.")
        # Asking it for more would change its prompt, and so its other figures.
        if only_lists(model) and metric.k > (length := max(*task.k, CHOOSING_LENGTH)):
            raise InputError(
                f"{model.name} writes lists of {length}, which are too short for {metric.name}. "
                f"Add {metric.k} to task.k."
            )
    return metrics


def metrics_with_defaults(task: TaskOptions, registry: Registry) -> list[Choice] | None:
    """`task.metrics` with every option written out, as a result's config.yaml has it."""
    return task.metrics and [
        with_defaults(entry.name or "", resolve_metrics([entry], registry, task.k)[0].options)
        for entry in task.metrics
    ]
