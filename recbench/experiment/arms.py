"""One arm: fit a model and score the test rows, as a stage."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from recbench.backbones.backbone import Backbone
from recbench.backbones.local.precision import check_backbone, judge
from recbench.cache.code import code_digest
from recbench.cache.stages import StageCache
from recbench.core import progress
from recbench.core.digests import derive_seed, digest
from recbench.core.errors import RunError
from recbench.data.rows import Rows
from recbench.experiment.chosen import ChosenModel, Experiment
from recbench.model import Context, Log
from recbench.tasks.task import Predictions, Task

_ANSWERS = "answers.npz"


@dataclass(frozen=True)
class Arm:
    answers: Predictions
    log: Log


def clean_context(experiment: Experiment, stages: Path) -> Context:
    seed, table = experiment.settings.seed, experiment.rows.table
    users, items = (tuple(sorted(table[ids].unique())) for ids in ("user_id", "item_id"))
    shared = {
        "data": experiment.interactions.key,
        "ids": [users, items],
        "seed": seed,
        "device": experiment.device.arithmetic,
    }
    own_titles = dict(zip(table["item_id"], table["title"], strict=True))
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
        titles=experiment.interactions.titles | own_titles,
        endpoint=experiment.endpoint,
    )


def without_llm(context: Context) -> Context:
    return replace(context, backbone=None, endpoint=None)


def dirty_context(experiment: Experiment, clean: Context, backbone: Backbone | None) -> Context:
    if not (experiment.leak and experiment.leak.reseeds):
        return replace(clean, backbone=backbone)
    seed = derive_seed(clean.seed, "reseeded")
    stages = replace(clean.stages, shared_inputs={**clean.stages.shared_inputs, "seed": seed})
    return replace(clean, backbone=backbone, seed=seed, stages=stages)


def run_arm(arm: str, chosen: ChosenModel, rows: Rows, task: Task, context: Context) -> Arm:
    plugin, options = chosen.plugin, chosen.options
    train, valid = rows.for_choosing()
    whole = None if rows.stand_in_valid is None else rows.labelled("train")
    inputs = {
        # With the arm's name in the key, even an empty leak trains twice, as a check should.
        "arm": arm,
        "model": [plugin.name, plugin.__qualname__, options],
        "rows": [train, valid, whole],
        "task": [context.task, context.history_length, context.dataset_name, task.inputs()],
        "backbone": context.backbone.key if context.backbone else None,
        "endpoint": context.endpoint.key if context.endpoint else None,
    }

    def fit_and_score(folder: Path) -> dict[str, Any]:
        from recbench.training.randomness import seeded

        log = Log()
        own_stages = replace(context.stages, owner=digest([inputs, code_digest([plugin])]))
        with seeded(derive_seed(context.seed, "model"), context.device):
            model = plugin(options, replace(context, log=log, stages=own_stages))
            # Copies, since a model may sort or change what it is given.
            model.fit(train.copy(), valid.copy())
            if whole is not None:
                # Its stages must not pass for those of the first fit.
                own_stages.owner = digest([own_stages.owner, "refit"])
                model.refit(whole.copy())
            answers = vars(task.answers(model))
        np.savez(
            folder / _ANSWERS, **{k: array for k, array in answers.items() if array is not None}
        )
        return asdict(log)

    backbone, errors = context.backbone, dict[str, float]()
    try:
        with progress.about(f"{plugin.name}, {arm}"):
            if backbone:
                errors = check_backbone(backbone, context.device, context.stages)
            stage = context.stages.build("scores", fit_and_score, inputs=inputs, code=[plugin])
            if stage.reused:
                progress.say("scores found in the cache")
            log = Log(**stage.facts)
            log.values = log.values | errors
            if backbone:
                # These scores may have passed under a higher tolerance.
                judge(log.values, backbone)
    except RunError as error:
        raise RunError(f"The model {plugin.name} failed in the {arm} arm. {error}") from None
    with np.load(stage.folder / _ANSWERS) as stored:
        return Arm(Predictions(**stored), log)
