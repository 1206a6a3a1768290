"""An evaluation in MLflow: a clean and a dirty run, which use the same names, and its trials."""

import re
from collections.abc import Sequence

from recbench.cache.code import library_versions
from recbench.core.log import Log
from recbench.experiment.chosen import Experiment
from recbench.results.evaluation import EvalResult, SearchResult
from recbench.results.headline import headline_data
from recbench.results.logged import NOTE, Figures, RunData, as_params, with_interval
from recbench.store.recorder import Recorder


def open_runs(recorder: Recorder, experiment: Experiment) -> dict[str, str]:
    """Each arm's run. They get no metric yet, so a run that fails has none."""
    settings, search, run_ids = experiment.settings, experiment.search, {}
    params = _params(experiment) | {"trials": search and len(search.trials)}
    dataset = str(settings.dataset.name), experiment.interactions.fingerprint
    name = recorder.labels.run_name or " ".join(
        filter(None, [settings.model.name, settings.leak.name])
    )
    for arm in ("clean", "dirty") if experiment.leak else ("clean",):
        data = RunData({"arm": arm, **params}, tags={"arm": arm, "pair": recorder.name})
        # The arm comes first, since MLflow cuts a name short.
        run_ids[arm] = recorder.open(f"{arm} {name}", data, dataset)
    if search:
        _record_trials(recorder, search, run_ids["clean"])
    return run_ids


def run_data(result: EvalResult, arm: str, logs: Sequence[Log]) -> RunData:
    """The arm's own scores. Differences belong to the pair, so both runs carry them."""
    figures: Figures = {}
    for each in result.results:
        name = f"{each.metric}_{each.slice}"
        figures |= {name: getattr(each, arm), f"baseline/{name}": each.baseline}
        figures |= with_interval(f"delta/{name}", each.delta, each.ci)
        figures |= with_interval(f"relative/{name}", each.relative, each.relative_ci)
    for effect in result.exposure_effects:
        figures |= with_interval(f"delta/{effect.metric}_exposure", effect.delta, effect.ci)
    for mitigated in result.mitigations:
        prefix = f"mitigation/{_label(mitigated.mitigation)}/{mitigated.metric}"
        for name, value in mitigated.effects.items():
            figures |= with_interval(f"{prefix}_{name}", value, mitigated.ci[name])
    for timing in result.timings:
        label = _label(timing.stage).lstrip("-") or "stage"
        figures[f"seconds/{label}"] = timing.seconds
        figures[f"cached/{label}"] = timing.cached if timing.built or timing.cached else None
    for log in logs:
        figures |= log.curves | log.values
    served = result.backbone_revision if result.endpoint else None
    params = {"channel": result.channel, "endpoint.version": served}
    note = " ".join([result.verdict, *result.notes])
    return headline_data(result, arm) | RunData(params, figures, {NOTE: note})


def _params(experiment: Experiment) -> dict[str, object]:
    settings = experiment.settings.model_dump(mode="json", exclude={"format", "backbone"})
    settings["mitigations"] = settings["mitigations"] or None
    settings["endpoint"] = experiment.endpoint and experiment.settings.endpoint.params
    settings["protocol"] = experiment.task.protocol
    settings["device"] = experiment.device.description
    settings["data"] = {"fingerprint": experiment.interactions.fingerprint}
    settings["rows"] = experiment.rows.counts()
    settings["version"] = library_versions()
    if backbone := experiment.backbone:
        pinned = {"name": backbone.source, "revision": backbone.revision}
        if adapter := backbone.given_adapter:
            pinned |= {"adapter": adapter.folder, "adapter_revision": adapter.revision}
        settings["backbone"] = backbone.options.model_dump() | pinned
    return as_params(settings)


def _record_trials(recorder: Recorder, search: SearchResult, parent: str) -> None:
    for number, trial in enumerate(search.trials):
        params = {f"model.{name}": str(value) for name, value in trial.options.items()}
        figures = {f"valid_{search.metric}": trial.value, **trial.log.curves, **trial.log.values}
        tags = {"arm": "trial", "trial_of": recorder.name, "mlflow.parentRunId": parent}
        outcome = {"error": trial.error, "best": "true" if number == search.best else None}
        run_id = recorder.open(f"trial {number + 1}", RunData(params, figures, tags | outcome))
        recorder.close(run_id, "FAILED" if trial.error else "FINISHED")


def _label(text: str) -> str:
    """A part of a metric's name."""
    return "_".join(re.findall(r"[\w-]+", text))[:150]
