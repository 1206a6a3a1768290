"""The way through: leak, both arms, statistics, and the record of it all."""

from dataclasses import replace

import numpy as np
import pandas as pd

from recbench import progress
from recbench.errors import RunError
from recbench.evaluation.comparison import compare
from recbench.leakage.injection import Injection, inject
from recbench.model import Context
from recbench.runs.arms import Arm, run_arm
from recbench.runs.experiment import Experiment
from recbench.runs.files import write_files
from recbench.runs.outcome import Evaluation
from recbench.runs.summarise import summarise
from recbench.runs.tracking import Tracker
from recbench.runs.workspace import Workspace
from recbench.stages.cache import StageCache
from recbench.training.devices import deterministic


def run_experiment(experiment: Experiment, workspace: Workspace) -> Evaluation:
    settings = experiment.settings
    workspace.create()
    context = _context(experiment, workspace)
    with Tracker(workspace, experiment) as tracker:
        with deterministic():
            arms, injection = _run_arms(experiment, context)
        predictions = _predictions(experiment, arms, injection)
        comparison = compare(predictions, settings.bootstrap_draws, settings.seed)
        summary = summarise(experiment, comparison, arms, injection)
        name = "-".join(filter(None, [tracker.pair, settings.model.name, settings.leak.name]))
        folder, stages = workspace.results / name, context.stages.used
        evaluation = Evaluation(predictions, folder, summary, tracker.run_ids, tracker.url, stages)
        write_files(evaluation, summary, injection, experiment.rows.to_score()["title"])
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
    return Context(seed, experiment.device.name, users, items, stages, experiment.backbone)


def _run_arms(experiment: Experiment, context: Context) -> tuple[dict[str, Arm], Injection | None]:
    model, baseline, rows = experiment.model, experiment.baseline, experiment.rows
    plain = replace(context, backbone=None)
    arms = {
        "baseline": run_arm("clean", baseline.plugin, baseline.options, rows, plain),
        "clean": run_arm("clean", model.plugin, model.options, rows, context),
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
    arms["dirty"] = run_arm("dirty", model.plugin, model.options, injection.rows, dirty)
    return arms, injection


def _predictions(
    experiment: Experiment, arms: dict[str, Arm], injection: Injection | None
) -> pd.DataFrame:
    return experiment.rows.to_score()[["user_id", "item_id", "label"]].assign(
        exposure=injection.ledger()["exposure"] if injection else "unexposed",
        clean=arms["clean"].scores,
        dirty=arms["dirty"].scores if injection else np.nan,
        baseline=arms["baseline"].scores,
    )
