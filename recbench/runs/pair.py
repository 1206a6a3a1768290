"""The way through: leak, both arms, statistics, and the record of it all."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from recbench import progress
from recbench.errors import RunError
from recbench.leakage.injection import Injection, inject
from recbench.model import Context
from recbench.runs.arms import Arm, run_arm
from recbench.runs.experiment import Experiment
from recbench.runs.files import write_files
from recbench.runs.outcome import FORMAT, Evaluation
from recbench.runs.search import Search, as_found, search_settings
from recbench.runs.summarise import summarise
from recbench.runs.tracking import Tracker
from recbench.runs.workspace import Workspace
from recbench.stages.cache import StageCache
from recbench.training.devices import deterministic

Arms = tuple[dict[str, Arm], Injection | None]


def run_experiment(experiment: Experiment, workspace: Workspace) -> Evaluation:
    search = None
    if experiment.search_space:
        workspace.create()
        with deterministic():
            search = search_settings(experiment, _context(experiment, workspace))
        experiment = as_found(experiment, search)
    return record(experiment, workspace, _run_arms, search)


def record(
    experiment: Experiment,
    workspace: Workspace,
    run_arms: Callable[[Experiment, Context], Arms],
    search: Search | None = None,
) -> Evaluation:
    """`run_arms` gives the arms `baseline`, `clean` and perhaps `dirty`, and the injection."""
    settings, task = experiment.settings, experiment.task
    workspace.create()
    context = _context(experiment, workspace)
    with Tracker(workspace, experiment) as tracker:
        if search:
            tracker.record_search(search)
        with deterministic():
            arms, injection = run_arms(experiment, context)
        predictions = _predictions(experiment, arms, injection)
        lists = task.lists({name: arm.answers for name, arm in arms.items()})
        summary = summarise(experiment, task.compare(predictions, lists), arms, injection, search)
        name = "-".join(filter(None, [tracker.pair, settings.model.name, settings.leak.name]))
        folder, stages = workspace.results / name.replace(":", "-"), context.stages.used
        evaluation = Evaluation(predictions, folder, summary, tracker.run_ids, tracker.url, stages)
        write_files(evaluation, summary, injection, experiment.rows.to_score()["title"], lists)
        logs = {arm: [arms[arm].log] for arm in tracker.run_ids}
        if injection:
            logs["dirty"].append(injection.log)
        tracker.record(summary, logs, folder)
    return evaluation


def _context(experiment: Experiment, workspace: Workspace) -> Context:
    seed, table = experiment.settings.seed, experiment.rows.table
    users, items = (tuple(sorted(table[ids].unique())) for ids in ("user_id", "item_id"))
    shared = {
        "data": experiment.interactions.key,
        "ids": [users, items],
        "seed": seed,
        "device": experiment.device.arithmetic,
    }
    stages = StageCache(workspace.stages, shared)
    device, task = experiment.device.name, experiment.settings.task.name
    context = Context(seed, device, users, items, stages, experiment.backbone, task=task)
    return replace(context, history_length=experiment.settings.history.length)


def _run_arms(experiment: Experiment, context: Context) -> Arms:
    model, rows, task = experiment.model, experiment.rows, experiment.task
    plain = replace(context, backbone=None)
    arms = {
        "baseline": run_arm("clean", experiment.baseline, rows, task, plain),
        "clean": run_arm("clean", model, rows, task, context),
    }
    if experiment.scenario is None or experiment.leak is None:
        return arms, None
    leak = experiment.scenario.name
    try:
        with progress.about(f"leak {leak}"):
            injection = inject(experiment.scenario, experiment.leak, rows, context)
    except RunError as error:
        raise RunError(f"The leak {leak} for {model.plugin.name} failed. {error}") from None
    dirty = replace(context, backbone=injection.backbone)
    arms["dirty"] = run_arm("dirty", model, injection.rows, task, dirty)
    return arms, injection


def _predictions(
    experiment: Experiment, arms: dict[str, Arm], injection: Injection | None
) -> pd.DataFrame:
    columns = {
        arm + suffix: arms[arm].answers.scores[:, place] if arm in arms else np.nan
        for place, suffix in enumerate(experiment.task.suffixes)
        for arm in ("clean", "dirty", "baseline")
    }
    exposure = injection.ledger()["exposure"] if injection else "unexposed"
    rows = experiment.task.scored[["user_id", "item_id", "label"]]
    predictions = rows.assign(exposure=exposure, **columns)
    predictions.attrs = {"recbench_format": FORMAT, "recbench_protocol": experiment.task.protocol}
    return predictions
