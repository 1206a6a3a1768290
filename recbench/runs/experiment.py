"""Checking all that a user asked for, before anything is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from recbench.config import Choice, Settings
from recbench.data.loading import choose_dataset, load_dataset
from recbench.data.rows import Rows, like_threshold, prepare_rows
from recbench.data.splits import Split, split_events
from recbench.data.table import Interactions
from recbench.errors import InputError, unknown
from recbench.leakage.injection import choose_leak
from recbench.leakage.scenario import Leak, Scenario
from recbench.llm.backbone import Backbone, resolve_backbone
from recbench.model import Model, SearchSpace
from recbench.options import Options, flatten
from recbench.registry import Registry
from recbench.runs.tasks import TASKS, Task

if TYPE_CHECKING:
    from recbench.training.devices import Device


@dataclass(frozen=True)
class ChosenModel:
    plugin: type[Model]
    options: Options

    @property
    def spelled_out(self) -> Choice:
        return _spelled_out(self.plugin.name, self.options)


@dataclass(frozen=True)
class Experiment:
    settings: Settings
    """With every plugin's defaults filled in, and the backbone's revision."""
    model: ChosenModel
    baseline: ChosenModel
    scenario: Scenario | None
    leak: Leak | None
    interactions: Interactions
    split: Split
    rows: Rows
    task: Task
    backbone: Backbone | None
    device: "Device"
    search_space: SearchSpace = field(default_factory=dict)
    """The model's options that are to be searched."""


def prepare_experiment(
    settings: Settings, frames: Mapping[str, pd.DataFrame], registry: Registry
) -> Experiment:
    """The quick checks come first, so that a misspelling is reported at once."""
    if settings.model.name is None:
        known = ", ".join(registry.of_kind("model"))
        raise InputError(f"Name a model with --model. Known: {known}.")
    if settings.leak.name is None and settings.leak.options:
        option = next(iter(settings.leak.options))
        raise InputError(f"leak.{option} is set, but no leak is named. Add --leak NAME.")

    model = ChosenModel(*_look_up(registry, "model", settings.model, "model"))
    trivial = Choice(name=settings.baseline or TASKS[settings.task.name].baseline)
    baseline = ChosenModel(*_look_up(registry, "model", trivial, "baseline"))
    if baseline.plugin.uses_backbone:
        raise InputError(f"The baseline must be a trivial model; '{settings.baseline}' is an LLM.")
    _check_task(settings, [model, baseline], registry)
    space = _to_search(model, settings.model) if settings.trials else {}
    dataset = choose_dataset(settings.dataset, frames, registry)
    scenario = None
    if settings.leak.name is not None:
        plugin, options = _look_up(registry, "scenario", settings.leak, "leak")
        scenario = plugin(options)

    interactions = load_dataset(dataset)
    split = split_events(interactions, settings.split, settings.sample, dataset.name)
    rows = prepare_rows(split, interactions.titles, settings)
    task = TASKS[settings.task.name](rows, settings)
    leak = choose_leak(scenario, rows, settings.seed) if scenario else None

    from recbench.training.devices import choose_device

    device = choose_device(settings.device)
    backbone = resolve_backbone(settings.backbone) if model.plugin.uses_backbone else None
    complete: dict[str, Any] = {
        "baseline": trivial.name,
        "model": model.spelled_out,
        "dataset": _spelled_out(dataset.name, dataset.options),
        "split": split.options,
        "task": settings.task.model_copy(update={"threshold": like_threshold(settings, split)}),
        "leak": _spelled_out(scenario.name, scenario.options) if scenario else settings.leak,
    }
    if backbone:
        complete["backbone"] = settings.backbone.model_copy(update={"name": backbone.pinned_name})
    settings = settings.model_copy(update=complete)
    data = interactions, split, rows, task
    return Experiment(settings, model, baseline, scenario, leak, *data, backbone, device, space)


def _to_search(model: ChosenModel, asked: Choice) -> SearchSpace:
    """An option that the user has set stays as it is."""
    options, fixed = flatten(model.options.model_dump()), flatten(asked.options)
    for name in model.plugin.search_space:
        if name not in options:
            raise unknown(f"option in the search_space of {model.plugin.name}:", name, options)
    return {name: values for name, values in model.plugin.search_space.items() if name not in fixed}


def _check_task(settings: Settings, models: list[ChosenModel], registry: Registry) -> None:
    task = settings.task.name
    for plugin in (model.plugin for model in models):
        if task not in plugin.tasks:
            able = [name for name, each in registry.of_kind("model").items() if task in each.tasks]
            raise InputError(
                f"{plugin.name} cannot do the task {task}. These can: {', '.join(able)}."
            )
        if task == "topn" and plugin.needs_candidates and not settings.task.candidates:
            raise InputError(
                f"{plugin.name} is too slow to rank a whole catalogue. Sample its candidates, "
                "as in --set task.candidates=100, and do so for all models that you compare."
            )
    if task == "topn" and settings.history.mode == "rolling":
        raise InputError("Rolling histories would show topn its targets. Use history.mode=frozen.")


def _look_up(registry: Registry, kind: str, choice: Choice, section: str) -> tuple[Any, Options]:
    plugin = registry.get(kind, choice.name or "")
    return plugin, plugin.Options.parse(choice.options, section)


def _spelled_out(name: str, options: Options) -> Choice:
    return Choice(name=name, **options.model_dump(mode="json"))
