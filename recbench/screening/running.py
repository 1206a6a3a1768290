"""The way through a screen: likelihoods, flags, the model's scores, and the record of it all."""

import pandas as pd

from recbench.backbones.opening import open_model
from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.detection.detectors import detector_scores
from recbench.experiment.arms import clean_context, run_arm
from recbench.experiment.chosen import Experiment
from recbench.metrics.scores import checked_scores
from recbench.model import Context
from recbench.screening.finding import Finding
from recbench.screening.flagging import Mask, flag_rows, reason_to_abstain
from recbench.screening.measuring import measure_slices
from recbench.screening.options import ScreenOptions
from recbench.screening.outcome import Screening, ScreenRecord
from recbench.screening.texts import unlabelled_texts
from recbench.store.faults import at_work
from recbench.store.recording import recording
from recbench.store.workspace import Workspace
from recbench.training.devices import deterministic


def run_screen(
    experiment: Experiment,
    options: ScreenOptions,
    known: Mask,
    notes: list[str],
    workspace: Workspace,
) -> Screening:
    settings, rate = experiment.settings, options.false_positives
    texts = unlabelled_texts(experiment.rows, options.template)
    rows = _with_popularity(experiment).assign(known=known)
    labels, popularity = rows["label"].to_numpy(), rows["popularity"].to_numpy()
    if abstention := reason_to_abstain(labels, known, rate):
        progress.say(f"The screen will abstain: {abstention}.")

    context, flags = clean_context(experiment, workspace.stages), None
    with at_work(workspace), recording(workspace) as runs, deterministic(settings.threads):
        record = ScreenRecord(str(settings.model.name), runs)
        arm = run_arm("suspect", experiment.model, experiment.rows, experiment.task, context)
        rows["score"] = arm.answers.scores[:, 0]
        if not abstention:
            found = _suspicion(texts, options.detector, context)
            suspicion = checked_scores(found, rows, settings.score_on)
            flags = flag_rows(suspicion, labels, popularity, known, rate)
            rows = rows.assign(suspicion=suspicion, stratum=flags.strata, flagged=flags.flagged)
        results = measure_slices(rows, settings.bootstrap_draws, settings.seed)
        return record.store(Finding(experiment, options, rows, results, flags, abstention, notes))


def _with_popularity(experiment: Experiment) -> pd.DataFrame:
    """An item's training rows, liked or not, so that no scored label plays a part."""
    rows = experiment.rows.to_score()[["user_id", "item_id", "label"]]
    counts = experiment.rows.labelled("train")["item_id"].value_counts()
    return rows.assign(popularity=counts.reindex(rows["item_id"], fill_value=0).to_numpy())


def _suspicion(texts: list[tuple[str, str]], detector: str, context: Context) -> Floats:
    """Asked of the backbone as it came, since tuning would teach it the training rows."""
    assert context.backbone
    replies = context.stages.root.with_name("replies")
    model = open_model(context.backbone, context.device, replies, context.seed)
    return detector_scores(model.loglikelihood(texts), None)[detector]
