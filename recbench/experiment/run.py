"""The way through: leak, both arms, statistics, and the record of it all."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbench.cache.stages import NotCached
from recbench.core import progress
from recbench.core.digests import digest
from recbench.core.errors import RunError
from recbench.core.timing import stopwatch, timed
from recbench.data.rows import Rows
from recbench.experiment.arms import Arm, clean_context, dirty_context, run_arm, without_llm
from recbench.experiment.cases import study_cases
from recbench.experiment.chosen import Experiment
from recbench.experiment.files import Details, write_document, write_files
from recbench.experiment.mitigating import mitigate
from recbench.experiment.outcome import FORMAT, Evaluation
from recbench.experiment.search import Search, as_found, search_settings
from recbench.experiment.summarise import summarise
from recbench.leakage.injection import Injection, inject
from recbench.leakage.ledger import exposure_ledger
from recbench.model import Context
from recbench.store.faults import at_work
from recbench.store.publishing import new_folder
from recbench.store.recording import recording
from recbench.store.server import Store
from recbench.store.tracking import Tracker
from recbench.store.workspace import Workspace
from recbench.training.devices import deterministic

Arms = tuple[dict[str, Arm], Injection | None]


@dataclass(frozen=True)
class Planned:
    name: str
    key: str
    cached: bool


def run_experiment(
    experiment: Experiment, workspace: Workspace, cell: str | None = None
) -> Evaluation:
    if not experiment.search_space:
        return record(experiment, workspace, _run_arms, None, cell)
    with stopwatch(), at_work(workspace):
        with timed("mlflow"):
            Store(workspace)  # A store that is out of reach is reported first.
        with timed("search"), deterministic(experiment.settings.threads):
            search = search_settings(experiment, clean_context(experiment, workspace.stages))
        return record(as_found(experiment, search), workspace, _run_arms, search, cell)


def record(
    experiment: Experiment,
    workspace: Workspace,
    run_arms: Callable[[Experiment, Context], Arms],
    search: Search | None = None,
    cell: str | None = None,
) -> Evaluation:
    """`run_arms` gives the arms `baseline`, `clean` and perhaps `dirty`, and the injection."""
    settings, task = experiment.settings, experiment.task
    context = clean_context(experiment, workspace.stages)
    with stopwatch() as watch, at_work(workspace), ExitStack() as stack:
        with timed("mlflow"):
            tracker = Tracker(stack.enter_context(recording(workspace)), experiment, cell)
            if search:
                tracker.record_search(search)
        stack.enter_context(deterministic(settings.threads))
        arms, injection = run_arms(experiment, context)
        predictions = _predictions(experiment, arms, injection)
        lists = task.lists({name: arm.answers for name, arm in arms.items()})
        details = _details(experiment, context, predictions, lists, injection)
        with timed("statistics"):
            comparison = task.compare(predictions, lists)
        summary = summarise(experiment, comparison, arms, injection, search, details.mitigated)
        name = "-".join(filter(None, [tracker.pair, settings.model.name, settings.leak.name]))
        folder, stages = workspace.results / name.replace(":", "-"), context.stages.used
        evaluation = Evaluation(predictions, folder, summary, tracker.run_ids, tracker.url, stages)
        with new_folder(folder) as unfinished:
            with timed("report"):
                write_files(evaluation, summary, experiment.rows, details, unfinished)
            evaluation = replace(evaluation, _timings=watch.read())
            write_document(evaluation, unfinished)
        logs = {arm: [arms[arm].log] for arm in tracker.run_ids}
        if injection:
            logs["dirty"].append(injection.log)
        tracker.record(summary, logs, evaluation._timings, folder)
    return evaluation


def planned_stages(experiment: Experiment, workspace: Workspace) -> list[Planned]:
    """The costly steps of an experiment, and whether each is in the cache. Nothing is built."""
    context = clean_context(experiment, workspace.stages)
    context.stages.may_build = False
    model, task, planned = experiment.model, experiment.task, []
    try:
        if experiment.search_space:
            model = as_found(experiment, search_settings(experiment, context)).model
    except NotCached as missing:
        planned.append(Planned("search", str(missing), False))

    def look(name: str, rows: Rows, own: Context) -> None:
        try:
            run_arm(name, model, rows, task, own)
            planned.append(Planned(f"{name} arm", own.stages.used[-1].key, True))
        except NotCached as missing:
            planned.append(Planned(f"{name} arm", str(missing), False))

    look("clean", experiment.rows, context)
    if experiment.scenario is None:
        return planned
    before = len(context.stages.used)
    try:
        injection = contaminated(experiment, context)
    except NotCached as missing:
        arm = Planned("dirty arm", digest([planned[-1].key, str(missing)]), False)
        return [*planned, Planned("dirty backbone", str(missing), False), arm]
    planned += [Planned("dirty backbone", each.key, True) for each in context.stages.used[before:]]
    look("dirty", injection.rows, dirty_context(experiment, context, injection.backbone))
    return planned


def contaminated(experiment: Experiment, context: Context) -> Injection:
    scenario, leak = experiment.scenario, experiment.leak
    assert scenario
    assert leak
    try:
        with progress.about(f"leak {scenario.name}"):
            return experiment.ready or inject(scenario, leak, experiment.rows, context)
    except RunError as error:
        model = experiment.model.plugin.name
        raise RunError(f"The leak {scenario.name} for {model} failed. {error}") from None


def _run_arms(experiment: Experiment, context: Context) -> Arms:
    model, rows, task = experiment.model, experiment.rows, experiment.task
    arms = {
        "baseline": run_arm("clean", experiment.baseline, rows, task, without_llm(context)),
        "clean": run_arm("clean", model, rows, task, context),
    }
    if experiment.scenario is None:
        return arms, None
    injection = contaminated(experiment, context)
    dirty = dirty_context(experiment, context, injection.backbone)
    arms["dirty"] = run_arm("dirty", model, injection.rows, task, dirty)
    return arms, injection


def _details(
    experiment: Experiment,
    context: Context,
    predictions: pd.DataFrame,
    lists: pd.DataFrame | None,
    injection: Injection | None,
) -> Details:
    cases = mitigated = None
    if injection and experiment.guards:
        mitigated = mitigate(experiment, context, predictions, injection)
    has_two_backbones = injection is not None and injection.backbone != context.backbone
    if injection and has_two_backbones and experiment.settings.cases:
        cases = study_cases(experiment, context, predictions, lists, injection)
    return Details(injection, lists, mitigated, cases)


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
    if experiment.leak and experiment.leak.would_be_seen:
        matched = experiment.rows.table.loc[list(experiment.leak.would_be_seen)]
        predictions["would_be_seen"] = exposure_ledger(rows, matched)["exposure"] == "seen"
    predictions.attrs = {"recbench_format": FORMAT, "recbench_protocol": experiment.task.protocol}
    return predictions
