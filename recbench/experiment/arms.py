"""One arm: fit a model and score the test rows, as a stage."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from recbench.backbones.backbone import Backbone
from recbench.backbones.local.model import LocalModel
from recbench.backbones.local.precision import check_backbone, judge
from recbench.backbones.opening import open_model
from recbench.cache.code import code_digest
from recbench.cache.stages import StageCache
from recbench.core import progress
from recbench.core.digests import derive_seed, digest
from recbench.core.errors import blaming
from recbench.core.log import Log
from recbench.data.rows import Rows
from recbench.experiment.chosen import ChosenModel, Experiment
from recbench.model import Context
from recbench.tasks.base import Predictions, Task
from recbench.tasks.fitting import EXCHANGES, PREDICTIONS, fit_and_predict


@dataclass(frozen=True)
class Arm:
    predictions: Predictions
    log: Log
    transcript: Path | None = None
    more: Sequence[Predictions] = ()
    """For the further tasks that the same fitted model was asked."""


def clean_context(experiment: Experiment, stages: Path) -> Context:
    seed, rows = experiment.settings.seed, experiment.rows
    users, items = (tuple(ids.categories) for ids in rows.ids.values())
    shared = {
        "data": experiment.interactions.key,
        "ids": [users, items],
        "seed": seed,
        "device": experiment.device.arithmetic,
    }
    return Context(
        seed=seed,
        device=experiment.device.name,
        users=users,
        items=items,
        stages=StageCache(stages, shared),
        backbone=experiment.backbone,
        task=experiment.settings.task.name,
        history_length=experiment.settings.history.length,
        dataset_name=experiment.dataset.public_name,
        titles=experiment.interactions.titles | rows.titles.to_dict(),
        endpoint=experiment.endpoint,
    )


def with_llm(context: Context) -> Context:
    """As a model gets it: `llm` is the context's backbone or endpoint, and logs to its log."""
    if context.endpoint:
        if context.seed not in context.writers:
            place = context.device, context.replies, context.seed
            context.writers[context.seed] = open_model(context.endpoint, *place)
        served: Any = copy(context.writers[context.seed])
        served.log = context.log
        return replace(context, llm=served)
    if context.backbone is None:
        return context
    local = LocalModel(context.backbone, context.device, context.stages, context.seed, context.log)
    return replace(context, llm=local)


def without_llm(context: Context) -> Context:
    return replace(context, backbone=None, endpoint=None)


def dirty_context(experiment: Experiment, clean: Context, backbone: Backbone | None) -> Context:
    if not (experiment.leak and experiment.leak.reseeds):
        return replace(clean, backbone=backbone)
    seed = derive_seed(clean.seed, "reseeded")
    stages = replace(clean.stages, shared_inputs={**clean.stages.shared_inputs, "seed": seed})
    return replace(clean, backbone=backbone, seed=seed, stages=stages)


def run_arm(
    arm: str, chosen: ChosenModel, rows: Rows, task: Task, context: Context, *more: Task
) -> Arm:
    (plugin, options), tasks = chosen, [task, *more]
    context = replace(context, shows_validation=rows.shows_validation(rows.scored_part))
    context = task.complete(context)
    inputs = {
        # With the arm's name in the key, even an empty leak trains twice, as a check should.
        "arm": arm,
        "model": [plugin.name, plugin.__qualname__, options],
        # Two keys are made of the inputs, and hashing tables is slow.
        "rows": digest([rows.fitting_key, *(each.queries() for each in tasks)]),
        "task": [context.task, context.history_length, context.dataset_name],
        "shows_validation": context.shows_validation,
        "backbone": context.backbone.key if context.backbone else None,
        "endpoint": context.endpoint.key if context.endpoint else None,
    }

    owner = digest([inputs, code_digest([plugin])])
    own = with_llm(replace(context, log=Log(), stages=replace(context.stages, owner=owner)))
    make = partial(fit_and_predict, plugin, options, own, rows, tasks)
    code = [plugin, type(task), *([type(own.llm)] if own.llm else [])]
    backbone, failure = context.backbone, f"The model {plugin.name} failed in the {arm} arm."
    with progress.about(f"{plugin.name}, {arm}"), blaming(failure):
        errors = check_backbone(backbone, context.device, context.stages) if backbone else {}
        stage = context.stages.build("scores", make, inputs=inputs, code=code)
        if stage.reused:
            progress.say("scores found in the cache")
        log = Log(**stage.facts)
        log.values = log.values | errors
        if backbone:
            # These scores may have passed under a higher tolerance.
            judge(log.values, backbone)
    transcript = stage.folder / EXCHANGES if plugin.uses_backbone else None
    first, *others = (_stored(stage.folder / PREDICTIONS.format(at)) for at in range(len(tasks)))
    return Arm(first, log, transcript, others)


def _stored(file: Path) -> Predictions:
    with np.load(file) as stored:
        return Predictions(**stored)
