"""The way through a screen: suspicion, flags, the model's scores, and the record of it all."""

import numpy as np

from recbench.backbones.opening import open_model
from recbench.cache.code import library_versions
from recbench.core import progress
from recbench.core.arrays import Floats, Mask
from recbench.core.errors import InputError
from recbench.core.options import flatten
from recbench.detection.scoring import ChosenDetector, Pairs, score_pairs
from recbench.experiment.arms import clean_context, run_arm
from recbench.experiment.chosen import Experiment
from recbench.model import Context
from recbench.results.files import SCREENED_ROWS, SCREENING
from recbench.results.logged import NOTE, RunData, as_params, with_interval
from recbench.results.screen import (
    ScreenCounts,
    Screening,
    ScreenOptions,
    ScreenResult,
    ScreenShares,
)
from recbench.screening.flagging import Flags, flag_rows, reason_to_abstain
from recbench.screening.measuring import measure_slices
from recbench.screening.texts import unlabelled_texts
from recbench.screening.verdict import verdict
from recbench.store.recorder import Recorder
from recbench.store.workspace import Workspace


def run_screen(
    experiment: Experiment,
    options: ScreenOptions,
    detector: ChosenDetector,
    known: Mask,
    notes: list[str],
    workspace: Workspace,
) -> Screening:
    from recbench.training.devices import deterministic

    settings, model, rate = experiment.settings, experiment.model, options.false_positives
    pairs = unlabelled_texts(experiment.rows, options.template)
    rows = experiment.rows.to_score()[["user_id", "item_id", "label"]]
    # An item's training rows, liked or not, so that no scored label plays a part.
    rows = rows.assign(popularity=experiment.rows.training_counts("item_id"), known=known)
    labels, popularity = rows["label"].to_numpy(), rows["popularity"].to_numpy()
    if abstention := reason_to_abstain(labels, known, rate):
        progress.say(f"The screen will abstain: {abstention}.")

    context = clean_context(experiment, workspace.stages)
    with Recorder.start(workspace, ScreenResult) as recorder, deterministic(settings.threads):
        tags = {"arm": "screen", "screen": recorder.name}
        run_id = recorder.open(f"screen {model.name}", RunData(tags=tags))
        # A faulty detector must fail before the model trains.
        suspicion = None if abstention else _suspicion(pairs, detector, context)
        arm = run_arm("suspect", model, experiment.rows, experiment.task, context)
        rows["score"], flags = arm.predictions.scores[:, 0], None
        if suspicion is not None:
            flags = flag_rows(suspicion, labels, popularity, known, rate)
            rows = rows.assign(suspicion=suspicion, stratum=flags.strata, flagged=flags.flagged)

        assert experiment.backbone
        resampling = settings.bootstrap_draws, settings.seed
        folder = recorder.folder("screen", model.name)
        result = ScreenResult(
            model=model.name,
            dataset=experiment.dataset.name,
            backbone=experiment.backbone.source,
            backbone_revision=experiment.backbone.revision,
            screen=options,
            status=flags.status if flags else "abstained",
            counts=_counts(known, flags),
            shares=_shares(known, flags),
            results=list(measure_slices(rows, experiment.metrics, *resampling)),
            notes=notes,
            screened_rows=folder / SCREENED_ROWS,
            mlflow_run=run_id,
            mlflow_url=recorder.link("screen", recorder.name),
            device=experiment.device.description,
            fingerprint=experiment.interactions.fingerprint,
            settings=settings,
            versions=library_versions(),
        )
        result = result.model_copy(update={"verdict": verdict(result, abstention)})
        recorder.publish(folder, {SCREENED_ROWS: rows, SCREENING: result})
        recorder.finish({run_id: run_data(result)})
    return Screening(result, folder, rows)


def run_data(result: ScreenResult) -> RunData:
    figures = flatten(result.model_dump(include={"counts", "shares"}))
    for each in result.results:
        figures |= with_interval(f"{each.metric}_{each.slice}", each.score, each.ci)
    asked = result.settings.model_dump(mode="json") | {"screen": result.screen.model_dump()}
    params = {name: value for name, value in as_params(asked).items() if value != []}
    note = " ".join([result.verdict, *result.notes])
    return RunData(params, figures, {"status": result.status, NOTE: note})


def _suspicion(pairs: Pairs, detector: ChosenDetector, context: Context) -> Floats:
    """Asked of the backbone as it came, since tuning would expose it to the training rows."""
    assert context.backbone
    suspect = open_model(context.backbone, context.device, context.replies, context.seed)
    scores, reasons = score_pairs([detector], pairs, suspect)
    if reasons:
        raise InputError(f"The detector {detector.name} cannot run: {reasons[detector.name]}")
    return scores[detector.name]


def _counts(known: Mask, flags: Flags | None) -> ScreenCounts:
    screened, flagged = (int((~known).sum()), flags.count) if flags else (None, None)
    return ScreenCounts(scored=len(known), known=known.sum(), screened=screened, flagged=flagged)


def _shares(known: Mask, flags: Flags | None) -> ScreenShares:
    if flags is None:
        return ScreenShares()
    counts = np.array([flags.count, flags.expected, flags.most_by_chance])
    flagged, expected, most = counts / (~known).sum()
    return ScreenShares(flagged=flagged, expected=expected, most_by_chance=most)
