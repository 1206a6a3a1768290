"""An experiment's mitigations: checking them beforehand, and putting the pair behind each."""

import json
import math
from functools import partial

import numpy as np
import pandas as pd

from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.errors import InputError, RunError, blaming
from recbench.core.options import Choice, Options, flatten
from recbench.core.registry import Chosen, Registry
from recbench.data.rows import FEATURES
from recbench.experiment.arms import dirty_context, run_arm, without_llm
from recbench.experiment.chosen import ChosenModel, Experiment, MitigationSpec
from recbench.leakage.choice import channel_of
from recbench.leakage.injection import Injection, contaminate_backbone
from recbench.leakage.mitigation import Mitigation, Situation
from recbench.leakage.record import Record
from recbench.leakage.templates import benchmark_texts
from recbench.metrics.mitigation import MitigationResult, compare_mitigated
from recbench.metrics.scores import checked_scores
from recbench.model import Context
from recbench.settings import Settings
from recbench.tasks.choice import TASKS

Asked = list[Chosen[type[Mitigation]]]


def resolve_mitigations(settings: Settings, registry: Registry) -> Asked:
    asked = [registry.resolve("mitigation", each, "mitigations") for each in settings.mitigations]
    if asked and settings.leak.name is None:
        raise InputError("A mitigation is measured against a leak. Add --leak NAME.")
    if asked and TASKS[settings.task.name].ranks:
        raise InputError("Mitigations are measured under the task like alone.")
    labels = [_label(*each) for each in asked]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"The mitigation {twice[0]} is given twice. Keep one.")
    return asked


def specs_for(experiment: Experiment, asked: Asked, registry: Registry) -> list[MitigationSpec]:
    specs, model = [], experiment.model.name
    of_probabilities = [each.name for each in experiment.metrics if each.needs == "probabilities"]
    for plugin, options in asked:
        with blaming(f"The mitigation {plugin.name} cannot be applied to {model}.", InputError):
            if of_probabilities and plugin.rescore is not Mitigation.rescore:
                raise InputError(f"It rescores, and {of_probabilities[0]} needs probabilities.")
            mitigation = plugin(options, _situation(experiment))
            signal = _signal(mitigation.signal, registry) if mitigation.signal else None
        specs.append(MitigationSpec(_label(plugin, options), mitigation, signal))
    return specs


def _situation(experiment: Experiment) -> Situation:
    rows, ready, has_backbone = experiment.rows, experiment.ready, bool(experiment.backbone)
    assert experiment.leak
    times = (ready.leaked if ready else rows.table.loc[list(experiment.leak.rows)])["timestamp"]
    is_unknown = ready is not None and (times.empty or times.isna().any())
    through_backbone = has_backbone and channel_of(experiment.leak.scenario, True) == "backbone"
    return Situation(
        split=experiment.split.options.name or "",
        times=rows.to_score()["timestamp"].to_numpy(),
        has_confidences=experiment.model.plugin.uses_backbone,
        has_corpus=through_backbone and ready is None,
        leak_ends=None if is_unknown else max(times, default=-math.inf),
        texts=partial(benchmark_texts, rows),
    )


def _signal(name: str, registry: Registry) -> ChosenModel:
    signal = registry.resolve("model", Choice(name=name), "model")
    if signal.plugin.uses_backbone or "like" not in signal.plugin.tasks:
        raise InputError(f"Its signal must do the task like with no backbone; {name} does not.")
    return signal


def _label(plugin: type[Mitigation], options: Options) -> str:
    changed = flatten(options.model_dump(mode="json", exclude_defaults=True))
    texts = (f"{name}={json.dumps(value)}".replace('"', "") for name, value in changed.items())
    return f"{plugin.name} ({', '.join(texts)})" if changed else plugin.name


def mitigate(
    experiment: Experiment, context: Context, predictions: pd.DataFrame, injection: Injection
) -> tuple[list[MitigationResult], pd.DataFrame]:
    """Also `mitigation, row, retained, clean, dirty`, for each mitigation and scored row."""
    tables, results, rows = [], [], experiment.task.scored[FEATURES]
    measuring = experiment.metrics, experiment.settings.bootstrap_draws, experiment.settings.seed
    for label, mitigation, model in experiment.mitigations:
        arms = {arm: predictions[arm].to_numpy() for arm in ("clean", "dirty")}
        with progress.about(f"mitigation {label}"), blaming(f"The mitigation {label} failed."):
            admitted = [record for record in injection.records if mitigation.admit(record)]
            if dropped := len(injection.records) - len(admitted):
                arms["dirty"] = _dirty_scores(experiment, admitted, context)
            signal = _scores(experiment, "clean", model, without_llm(context)) if model else None
            table = apply_mitigation(mitigation, rows, arms, signal)
        results += compare_mitigated(label, predictions, table, dropped, *measuring)
        tables.append(table.reset_index(names="row").assign(mitigation=label))
    columns = ["mitigation", "row", "retained", "clean", "dirty"]
    return results, pd.concat(tables, ignore_index=True)[columns]


def apply_mitigation(
    mitigation: Mitigation, rows: pd.DataFrame, arms: dict[str, Floats], signal: Floats | None
) -> pd.DataFrame:
    """Each arm's new scores, and the rows that all of them retain."""
    table = pd.DataFrame({"retained": True}, index=rows.index)
    for arm, scores in arms.items():
        rescored = mitigation.rescore(scores.copy(), None if signal is None else signal.copy())
        table[arm] = checked_scores(rescored, rows, "scored")
        retained = np.asarray(mitigation.retain(rows.copy(), table[arm].to_numpy(copy=True)))
        if retained.dtype != bool or retained.shape != (len(rows),):
            raise RunError("Its method retain must give True or False for each row.")
        table["retained"] &= retained
    return table


def _dirty_scores(experiment: Experiment, records: list[Record], clean: Context) -> Floats:
    """Of the model on a backbone that has learned only these records."""
    assert experiment.leak
    backbone = clean.backbone
    if backbone and records:
        adapter = contaminate_backbone(records, experiment.leak.scenario, clean)
        backbone = backbone.with_adapter(adapter)
    dirty = dirty_context(experiment, clean, backbone)
    return _scores(experiment, "dirty", experiment.model, dirty)


def _scores(experiment: Experiment, arm: str, model: ChosenModel, context: Context) -> Floats:
    return run_arm(arm, model, experiment.rows, experiment.task, context).predictions.scores[:, 0]
