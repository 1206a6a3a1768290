"""Checking the mitigations that were asked for, before anything is trained."""

import json
import math
from functools import partial

from recbench.core.errors import InputError, blaming
from recbench.core.options import Choice, Options, flatten
from recbench.core.registry import Chosen, Registry
from recbench.experiment.chosen import ChosenModel, Experiment, MitigationSpec
from recbench.leakage.choice import channel_of
from recbench.leakage.mitigation import Mitigation, Situation
from recbench.leakage.templates import benchmark_texts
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
        with blaming(f"The mitigation {plugin.name} cannot guard {model}.", InputError):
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
