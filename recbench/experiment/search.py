"""Choosing a model's settings with Optuna, on the clean validation rows alone."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from recbench.core import progress
from recbench.core.digests import derive_seed
from recbench.core.errors import InputError, PassingFault, RunError, blaming
from recbench.core.options import flatten, nested
from recbench.core.registry import with_defaults
from recbench.experiment.arms import run_arm
from recbench.experiment.chosen import ChosenModel, Experiment
from recbench.model import Context, Range
from recbench.results.evaluation import SearchResult, TrialResult
from recbench.tasks.choice import criterion_of, with_sampled_users

# Optuna's own ten would leave a small budget nothing but random draws.
_RANDOM_TRIALS = 5


def search_settings(experiment: Experiment, context: Context) -> Experiment:
    """The experiment with its best settings, which ask for no search, so that they repeat the run.

    The first trial has the defaults. Each trial is a stage, so a search resumes.
    """
    import optuna

    settings, model = experiment.settings, experiment.model
    rows = with_sampled_users(experiment.rows.for_searching(), settings.task, settings.split.seed)
    task = type(experiment.task)(rows, settings.task, settings.split.seed)
    space = {name: _distribution(values) for name, values in experiment.search_space.items()}
    defaults = flatten(model.options.model_dump(mode="json"))
    seed = derive_seed(settings.seed, "search")
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    def attempt(options: dict[str, Any], is_repeated: bool = False) -> TrialResult:
        try:
            with progress.about(f"trial {len(trials) + 1} of {settings.trials}"):
                arm = run_arm("clean", with_options(model, options), rows, task, context)
                value = criterion_of(task, arm.predictions)
                progress.say(f"validation {task.criterion} {value:.4f}")
        except PassingFault as fault:
            raise PassingFault(f"The search stopped in trial {len(trials) + 1}. {fault}") from None
        except RunError as error:
            progress.say(f"Trial {len(trials) + 1} failed{' again' * is_repeated}: {error}")
            # Only a fault that recurs can be blamed on the settings.
            if not is_repeated:
                return attempt(options, is_repeated=True)
            return TrialResult(options=options, value=None, error=str(error))
        return TrialResult(options=options, value=value, error=None, log=arm.log)

    trials: list[TrialResult] = []
    trials.append(first := attempt({name: defaults[name] for name in space}))
    # Optuna refuses to learn from defaults that failed, or that lie outside the space.
    with suppress(ValueError):
        told = optuna.create_trial(params=first.options, distributions=space, value=first.value)
        study.add_trial(told)
    while len(trials) < settings.trials:
        asked = study.ask(space)
        trials.append(trial := attempt(asked.params))
        failed = optuna.trial.TrialState.FAIL if trial.value is None else None
        study.tell(asked, trial.value, failed)
    if all(trial.value is None for trial in trials):
        raise RunError(f"Every trial failed. The first: {trials[0].error}")
    # Of equals, the earliest: the defaults stay unless something beats them.
    values = [-math.inf if trial.value is None else trial.value for trial in trials]
    search = SearchResult(metric=task.criterion, best=values.index(max(values)), trials=trials)
    model = with_options(model, trials[search.best].options)
    settings = settings.model_copy(update={"model": with_defaults(model), "trials": 0})
    return replace(experiment, model=model, settings=settings, search=search)


def with_options(model: ChosenModel, options: Mapping[str, Any]) -> ChosenModel:
    values = flatten(model.options.model_dump(mode="json")) | dict(options)
    with blaming(f"The search_space of {model.name} is faulty.", InputError):
        return ChosenModel(model.plugin, model.plugin.Options.parse(nested(values), "model"))


def _distribution(values: Range | list[Any]) -> Any:
    from optuna import distributions

    if not isinstance(values, Range):
        return distributions.CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return distributions.IntDistribution(values.low, values.high, log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)
