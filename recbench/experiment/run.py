"""One experiment: the same model without the leak and with it."""

from recbench.backbones.local.precision import check_backbone
from recbench.core import progress
from recbench.core.errors import blaming
from recbench.core.timing import timed
from recbench.experiment.arms import clean_context, dirty_context, run_arm, without_llm
from recbench.experiment.chosen import Experiment
from recbench.experiment.outcome.comparing import Compared
from recbench.experiment.outcome.record import record
from recbench.experiment.outcome.runs import open_runs
from recbench.experiment.search import search_settings
from recbench.leakage.injection import Injection, inject
from recbench.llm.recommender import answers_yes_or_no
from recbench.model import Context
from recbench.outcomes.evaluation import Evaluation
from recbench.results.evaluation import EvalResult
from recbench.store.recorder import Recorder
from recbench.store.workspace import Workspace
from recbench.training.devices import deterministic


def run_experiment(
    experiment: Experiment, workspace: Workspace, cell: str | None = None
) -> Evaluation:
    """A study's `cell` names the folder and the MLflow runs, which replace an earlier attempt's."""
    threads = experiment.settings.threads
    with Recorder.start(workspace, EvalResult, cell) as recorder, deterministic(threads):
        if experiment.search_space:
            with timed("search"):
                trying = clean_context(experiment, workspace.stages)
                experiment = search_settings(experiment, trying)
        run_ids = open_runs(recorder, experiment)
        model, rows, task = experiment.model, experiment.rows, experiment.task

        clean = clean_context(experiment, workspace.stages)
        arms = {"baseline": run_arm("clean", experiment.baseline, rows, task, without_llm(clean))}
        injection = _check_precision_early(experiment, clean)
        arms["clean"] = run_arm("clean", model, rows, task, clean)
        if experiment.leak:
            injection = injection or contaminated(experiment, clean)
            dirty = dirty_context(experiment, clean, injection.backbone)
            arms["dirty"] = run_arm("dirty", model, injection.rows, task, dirty)

        return record(recorder, run_ids, Compared(experiment, clean, arms, injection))


def contaminated(experiment: Experiment, context: Context) -> Injection:
    assert experiment.leak
    name, model = experiment.leak.scenario.name, experiment.model.name
    with progress.about(f"leak {name}"), blaming(f"The leak {name} for {model} failed."):
        return experiment.ready or inject(experiment.leak, experiment.rows, context)


def _check_precision_early(experiment: Experiment, context: Context) -> Injection | None:
    """A check that is to fail should do so before the model is trained.

    The leak's check is part of its injection, which is returned if it was made here.
    """
    (plugin, options), backbone = experiment.model, context.backbone
    if not (backbone and backbone.options.is_reduced):
        return None
    # Nothing is trained then.
    if plugin.runs_on_endpoint or backbone.given_adapter:
        return None

    from recbench.llm.tuning import foresee_scores

    with progress.about(plugin.name), blaming(f"The model {plugin.name} failed before training."):
        check_backbone(backbone, context.device, context.stages)
        if answers_yes_or_no(plugin):
            foresee_scores(experiment.rows.labelled("train"), options, context)
    return contaminated(experiment, context) if experiment.leak else None
