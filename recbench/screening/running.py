"""The way through a screen: the answers, each check, and the record of it all."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from recbench.cache.code import library_versions
from recbench.core.arrays import Mask
from recbench.core.log import metric_name
from recbench.core.options import flatten
from recbench.core.progress import say
from recbench.detection.scoring import ChosenDetector
from recbench.experiment.arms import clean_context
from recbench.experiment.chosen import ChosenModel, Experiment
from recbench.metrics.measure import ChosenMetric
from recbench.model import Context
from recbench.outcomes.screening import Screening
from recbench.readers.predictions import PredictionFile
from recbench.reporting.formatting import listed
from recbench.reporting.methods.screens import paragraph
from recbench.reporting.sharing import shareable
from recbench.reporting.views.screen import screen_report
from recbench.results.files import REPORT, SCREENED_ROWS, SCREENING
from recbench.results.headline import headline_data
from recbench.results.logged import NOTE, RunData, as_params, with_interval
from recbench.results.screen import (
    ScreenCounts,
    ScreenOptions,
    ScreenResult,
    ScreenShares,
)
from recbench.screening.answers import COINS, ask_model, read_answers
from recbench.screening.checks.coin_labels import NO_KEY, check_coins
from recbench.screening.checks.held_back import check_held_back
from recbench.screening.checks.likelihood import check_likelihood
from recbench.screening.checks.memorization import check_memorization
from recbench.screening.checks.rewritten import check_rewritten
from recbench.screening.conclusion import conclude
from recbench.screening.evidence import Answers, Evidence
from recbench.screening.measuring import SCORE_COLUMNS, Scorer
from recbench.screening.verdict import verdict
from recbench.store.recorder import Recorder
from recbench.store.workspace import Workspace
from recbench.tasks.coins import Coins, choosing_task
from recbench.tasks.rewrites import PUBLISHED, rewritten_tasks


@dataclass(frozen=True)
class Screen:
    """All that was asked for, looked up and checked."""

    experiment: Experiment
    options: ScreenOptions
    metric: ChosenMetric
    """The one that the checks and the estimate are about."""
    predictions: PredictionFile | None
    references: dict[str, ChosenModel]
    detector: ChosenDetector
    known: Mask
    recited: pd.Series | None
    coins: Coins | None
    notes: list[str]


def run_screen(screen: Screen, workspace: Workspace) -> Screening:
    from recbench.training.devices import deterministic

    experiment, name = screen.experiment, screen.experiment.model.name
    context, threads = clean_context(experiment, workspace.stages), experiment.settings.threads
    with Recorder.start(workspace, ScreenResult) as recorder, deterministic(threads):
        tags = {"arm": "screen", "screen": recorder.name}
        dataset = experiment.dataset.name, experiment.interactions.fingerprint
        title = recorder.labels.run_name or f"screen {name} {experiment.dataset.name}"
        run_id = recorder.open(title, RunData(tags=tags), dataset)
        folder = recorder.folder("screen", name)
        result, rows = _screened(screen, context, folder, recorder, run_id)
        # Beside a release, the true rows would show which of its answers are coins.
        stored = rows.iloc[:0] if screen.coins else rows
        recorder.publish(
            folder, {**screen_report(result), SCREENED_ROWS: stored, SCREENING: result}
        )
        recorder.finish({run_id: run_data(result)})
    return Screening(result, folder, rows)


def _screened(
    screen: Screen, context: Context, folder: Path, recorder: Recorder, run_id: str
) -> tuple[ScreenResult, pd.DataFrame]:
    experiment, known, coins = screen.experiment, screen.known, screen.coins
    # A faulty detector must fail before the model trains.
    familiar, shares = check_likelihood(
        experiment.rows, known, screen.options, screen.detector, context
    )
    evidence, notes = _gather(screen, context)
    answers, task = evidence.suspect, experiment.task
    findings = [
        check_rewritten(evidence),
        check_held_back(evidence),
        familiar,
        check_memorization(evidence, screen.recited),
        check_coins(coins, answers[COINS if task.ranks else PUBLISHED]) if coins else NO_KEY,
    ]

    rows = task.scored[["user_id", "item_id", "label"]]
    # An item's training rows, liked or not, so that no scored label plays a part.
    rows = rows.assign(popularity=experiment.rows.training_counts("item_id"), known=known)
    rows = rows.assign(**dict(zip(SCORE_COLUMNS, answers[PUBLISHED].T, strict=False)))
    rows = pd.concat([rows, *(each.columns for each in findings)], axis=1)
    conclusion = conclude(findings, evidence)
    if "flagged" not in rows and conclusion.status != "abstained":
        # Programs of release 0.1.0 count on these beside every such status.
        rows = rows.assign(suspicion=np.nan, stratum=0, flagged=False)
        shares = ScreenShares(flagged=0, expected=0, most_by_chance=0)
    slices = {"known": known} if known.any() else {}
    counts = {}
    if "flagged" in rows:
        flagged = rows["flagged"].to_numpy()
        slices = {"unflagged": ~flagged, "flagged": flagged, **slices}
        counts = {"screened": (~known & rows["suspicion"].notna()).sum(), "flagged": flagged.sum()}
    of_rows = [metric for metric in experiment.metrics if metric.needs != "lists"]
    if screen.metric.name not in (metric.name for metric in of_rows):
        of_rows.append(screen.metric)
    results = list(evidence.scorer.slices(answers[PUBLISHED], slices, of_rows))

    backbone = experiment.backbone
    adapter = backbone and backbone.given_adapter
    unexposed = metric_name(f"{screen.metric.name}_unexposed")
    result = ScreenResult(
        model=experiment.model.name,
        dataset=experiment.dataset.name,
        backbone=backbone and backbone.source,
        backbone_revision=backbone and backbone.revision,
        adapter=adapter and adapter.folder,
        adapter_revision=adapter and adapter.revision,
        screen=screen.options,
        **vars(conclusion),
        losses=[loss for each in findings for loss in each.losses],
        counts=ScreenCounts(scored=len(rows), known=known.sum(), **counts),
        shares=shares,
        results=results,
        notes=list(dict.fromkeys([*screen.notes, *notes])),
        screened_rows=folder / SCREENED_ROWS,
        report=folder / REPORT,
        mlflow_run=run_id,
        mlflow_url=recorder.link("screen", f"metrics.`{unexposed}`"),
        **recorder.labels.to_dict(),
        device=experiment.device.description,
        fingerprint=experiment.interactions.fingerprint,
        settings=experiment.settings,
        versions=library_versions(),
    )
    result = result.model_copy(update={"verdict": verdict(result)})
    return result.model_copy(update={"paragraph": shareable(paragraph(result), result)}), rows


def _gather(screen: Screen, context: Context) -> tuple[Evidence, list[str]]:
    experiment, coins = screen.experiment, screen.coins
    task, settings = experiment.task, experiment.settings
    versions = rewritten_tasks(task, settings.seed)
    more = versions | ({COINS: choosing_task(task, coins)} if coins and task.ranks else {})
    if screen.predictions:
        suspect = read_answers(screen.predictions, experiment, more, context)
    else:
        suspect = ask_model(experiment.model, experiment, more, context)

    @cache
    def references() -> dict[str, Answers]:
        say(f"Asking the classic models: {listed(screen.references)}.")
        return {
            name: ask_model(model, experiment, versions, context).answers
            for name, model in screen.references.items()
        }

    # A model that met the release has learned the coins, and not those rows' true answers.
    measured = ~np.isin(task.scored.index, coins.places if coins else [])
    if task.ranks:
        measured &= task.scored["label"].to_numpy() == 1
    scorer = Scorer(task.scored, measured, screen.metric, settings.bootstrap_draws, settings.seed)
    answered = {name: own for name, own in versions.items() if name in suspect.answers}
    given = task, answered, suspect.answers, references, scorer, screen.known, settings.seed
    return Evidence(*given), suspect.notes


def run_data(result: ScreenResult) -> RunData:
    figures = flatten(result.model_dump(include={"counts", "shares", "detectable"}))
    if estimate := result.estimate:
        figures |= with_interval(f"{estimate.metric}_unexposed", estimate.score, estimate.ci)
    for each in result.results:
        figures |= with_interval(f"{each.metric}_{each.slice}", each.score, each.ci)
    for check in result.checks:
        figures |= with_interval(f"{check.name}/effect", check.effect, check.ci)
        figures[f"{check.name}/p_adjusted"] = check.p_adjusted
    asked = result.settings.model_dump(mode="json") | {"screen": result.screen.model_dump()}
    params = {name: value for name, value in as_params(asked).items() if value != []}
    note = " ".join([result.verdict, *result.notes])
    tags = {"status": result.status, NOTE: note}
    return headline_data(result, "screen") | RunData(params, figures, tags)
