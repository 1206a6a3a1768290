"""An evaluation's result, and its clean and dirty MLflow runs, which use the same names."""

import re
from collections.abc import Sequence

from recbench.cache.code import library_versions
from recbench.core.log import Log
from recbench.core.strict_yaml import dump_yaml
from recbench.core.timing import stopwatch, timed
from recbench.experiment.chosen import Experiment
from recbench.experiment.comparing import Compared
from recbench.experiment.search import Search
from recbench.experiment.warnings import (
    data_warnings,
    run_warnings,
    served_versions,
    truncated_prompts,
)
from recbench.model import only_lists
from recbench.reporting.html import to_html
from recbench.reporting.views.evaluation import evaluation_view, verdict
from recbench.results.evaluation import EvalResult, Evaluation, added_metrics
from recbench.results.files import CONFIG, PREDICTIONS, REPORT, RESULT
from recbench.results.logged import NOTE, Figures, RunData, as_params, with_interval
from recbench.store.recorder import Recorder
from recbench.tasks.topn import LISTS


def open_runs(
    recorder: Recorder, experiment: Experiment, search: Search | None = None
) -> dict[str, str]:
    """Each arm's run. They get no metric yet, so a run that fails has none."""
    settings, run_ids = experiment.settings, {}
    params = _params(experiment) | {"trials": search and len(search.trials)}
    dataset = str(settings.dataset.name), experiment.interactions.fingerprint
    for arm in ("clean", "dirty") if experiment.scenario else ("clean",):
        title = " ".join(filter(None, [settings.model.name, settings.leak.name, arm]))
        data = RunData({"arm": arm, **params}, tags={"arm": arm, "pair": recorder.name})
        run_ids[arm] = recorder.open(title, data, dataset)
    if search:
        _record_trials(recorder, search, run_ids["clean"])
    return run_ids


def record(
    recorder: Recorder, run_ids: dict[str, str], compared: Compared, search: Search | None = None
) -> Evaluation:
    injection, logs = compared.injection, {arm: compared.arms[arm].log for arm in run_ids}
    with stopwatch() as watch, timed("report"):
        result = _result(compared, search, recorder, run_ids)
        result = result.model_copy(update={"verdict": verdict(result)})
        leak_text = injection.text_sample() if injection and injection.records else ""
        page = to_html(evaluation_view(result, leak_text))
    result = result.model_copy(update={"timings": watch.read()})
    folder, config = result.report.parent, dump_yaml(result.settings.model_dump(mode="json"))
    recorder.publish(folder, {**compared.files, CONFIG: config, REPORT: page, RESULT: result})
    leak_logs = {"dirty": [injection.log]} if injection else {}
    recorder.finish(
        {
            run_id: run_data(result, arm, [logs[arm], *leak_logs.get(arm, [])])
            for arm, run_id in run_ids.items()
        }
    )
    return Evaluation(compared.predictions, folder, result, compared.stages)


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
        label, is_a_stage = (
            _label(timing.stage).lstrip("-") or "stage",
            timing.built or timing.cached,
        )
        figures[f"seconds/{label}"] = timing.seconds
        figures[f"cached/{label}"] = timing.cached if is_a_stage else None
    for log in logs:
        figures |= log.curves | log.values
    served = result.backbone_revision if result.endpoint else None
    params = {"channel": result.channel, "endpoint.version": served}
    return RunData(params, figures, {NOTE: " ".join([result.verdict, *result.notes])})


def _result(
    compared: Compared, search: Search | None, recorder: Recorder, run_ids: dict[str, str]
) -> EvalResult:
    experiment, injection = compared.experiment, compared.injection
    settings, backbone = experiment.settings, experiment.backbone
    logs = {arm: compared.arms[arm].log for arm in run_ids}
    lists = {arm: _list_counts(log) for arm, log in logs.items()}
    logs |= {"leak": injection.log} if injection else {}
    folder = recorder.folder(settings.model.name, settings.leak.name)
    facts = {
        **{part: getattr(settings, part).name for part in ("model", "dataset", "leak", "task")},
        "channel": injection and injection.channel,
        "reseeded": bool(experiment.leak and experiment.leak.reseeds),
        "seed": settings.seed,
        "device": experiment.device.description,
        "rows": experiment.rows.counts(),
        "split": settings.split.name,
        "warmth": experiment.split.warmth,
        "leaked_rows": injection and injection.leaked_counts(),
        "leak_records": injection and injection.record_counts(),
        "leak_template": injection and injection.template,
        "added_metrics": added_metrics(experiment.metrics, settings.task.metrics),
        "results": compared.comparison.results,
        "exposure_effects": compared.comparison.exposure_effects,
        "mitigations": compared.mitigations,
        "verdict": "",
        "notes": data_warnings(experiment) + run_warnings(experiment, logs, injection, search),
        "truncated": truncated_prompts(logs),
        "lists": lists if only_lists(experiment.model.plugin) else None,
        "predictions": folder / PREDICTIONS,
        "report": folder / REPORT,
        "mlflow": {"clean": None, "dirty": None} | run_ids,
        "mlflow_url": recorder.link("pair", recorder.name),
        "fingerprint": experiment.interactions.fingerprint,
        "data_key": experiment.interactions.key,
        "protocol": experiment.task.protocol,
        "search": search,
        "backbone": backbone and backbone.source,
        "backbone_revision": backbone and backbone.revision,
        "endpoint": None,
        "ready_backbone": injection and injection.given,
        "stages": compared.stages,
        "timings": [],
        "settings": settings,
        "versions": library_versions(),
    }
    if injection and injection.backbone != backbone:
        facts["used_dirty_backbone"] = not compared.arms["dirty"].ignored_backbone
    if endpoint := experiment.endpoint:
        served = served_versions(logs)
        facts |= {"backbone": endpoint.model, "backbone_revision": "; ".join(served) or None}
        facts["endpoint"] = {"url": endpoint.url, "model": endpoint.model, "versions": served}
    return EvalResult.model_validate(facts, from_attributes=True)


def _list_counts(log: Log) -> dict[str, int]:
    logged = ((*name.partition("/"), count) for name, count in log.values.items())
    return {name: int(count) for prefix, _, name, count in logged if prefix == LISTS}


def _params(experiment: Experiment) -> dict[str, object]:
    settings = experiment.settings.model_dump(mode="json", exclude={"format", "backbone"})
    settings["mitigations"] = settings["mitigations"] or None
    settings["endpoint"] = settings["endpoint"] if experiment.endpoint else None
    settings["protocol"] = experiment.task.protocol
    settings["device"] = experiment.device.description
    settings["data"] = {"fingerprint": experiment.interactions.fingerprint}
    settings["rows"] = experiment.rows.counts()
    settings["version"] = library_versions()
    if backbone := experiment.backbone:
        pinned = {"name": backbone.source, "revision": backbone.revision}
        settings["backbone"] = backbone.options.model_dump() | pinned
    return as_params(settings)


def _record_trials(recorder: Recorder, search: Search, parent: str) -> None:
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
