"""Gathering an evaluation's result, and handing it to the recorder."""

import numpy as np
import pandas as pd

from recbench.cache.code import library_versions
from recbench.core.log import Log
from recbench.core.strict_yaml import dump_yaml
from recbench.core.timing import stopwatch, timed
from recbench.experiment.outcome.comparing import Compared
from recbench.experiment.outcome.runs import run_data
from recbench.experiment.warnings import data_warnings, run_warnings, served_versions, truncated
from recbench.leakage.injection import Injection
from recbench.model import only_lists
from recbench.outcomes.evaluation import Evaluation
from recbench.reporting.html import to_html
from recbench.reporting.views.evaluation import evaluation_page, verdict
from recbench.reporting.views.notes import notes_that_apply
from recbench.results.evaluation import EvalResult, added_metrics
from recbench.results.files import CONFIG, PREDICTIONS, REPORT, RESULT
from recbench.store.recorder import Recorder
from recbench.tasks.top_lists import NO_ITEM
from recbench.tasks.topn import LISTS


def record(recorder: Recorder, run_ids: dict[str, str], compared: Compared) -> Evaluation:
    injection, logs = compared.injection, {arm: [compared.arms[arm].log] for arm in run_ids}
    if injection:
        logs["dirty"].append(injection.log)
    with stopwatch() as watch, timed("report"):
        result = _result(compared, recorder, run_ids)
        words = {"verdict": verdict(result), "notes": notes_that_apply(result)}
        result = result.model_copy(update=words)
        leak_text = injection.text_sample() if injection and injection.records else ""
        page = to_html(evaluation_page(result, leak_text, compared.cases))
    result = result.model_copy(update={"timings": watch.read()})
    folder, config = result.report.parent, dump_yaml(result.settings.model_dump(mode="json"))
    recorder.publish(folder, {**compared.files, CONFIG: config, REPORT: page, RESULT: result})
    recorder.finish({run_ids[arm]: run_data(result, arm, logs[arm]) for arm in run_ids})
    return Evaluation(result, compared.predictions, folder, compared.stages)


def _result(compared: Compared, recorder: Recorder, run_ids: dict[str, str]) -> EvalResult:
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
        "notes": [*data_warnings(experiment), *run_warnings(experiment, logs, injection)],
        "truncated": truncated(logs),
        "lists": lists if only_lists(experiment.model.plugin) else None,
        "predictions": folder / PREDICTIONS,
        "report": folder / REPORT,
        "mlflow": {"clean": None, "dirty": None} | run_ids,
        "mlflow_url": recorder.link("pair"),
        **recorder.labels.to_dict(),
        "fingerprint": experiment.interactions.fingerprint,
        "data_key": experiment.interactions.key,
        "protocol": experiment.task.protocol,
        "rows_digest": experiment.rows_digest,
        "search": experiment.search,
        "backbone": backbone and backbone.source,
        "backbone_revision": backbone and backbone.revision,
        "ready_backbone": injection and injection.given,
        "stages": compared.stages,
        "settings": settings,
        "versions": library_versions(),
    }
    if injection and injection.backbone != backbone:
        facts["used_dirty_backbone"] = _used_dirty_backbone(compared, injection)
    if backbone and (adapter := backbone.given_adapter):
        facts |= {"adapter": adapter.folder, "adapter_revision": adapter.revision}
    if endpoint := experiment.endpoint:
        served = served_versions(logs)
        facts |= {"backbone": endpoint.model, "backbone_revision": "; ".join(served) or None}
        facts["endpoint"] = {"url": endpoint.url, "model": endpoint.model, "versions": served}
    return EvalResult.model_validate(facts, from_attributes=True)


def _used_dirty_backbone(compared: Compared, injection: Injection) -> bool | None:
    """It reached the dirty weights, or answered otherwise than clean. None if nothing can tell."""
    experiment, clean, dirty = compared.experiment, compared.arms["clean"], compared.arms["dirty"]
    assert experiment.leak
    has_changed = injection.records and experiment.leak.scenario.options.training.epochs
    if injection.given and experiment.backbone:
        has_changed = injection.given["revision"] != experiment.backbone.revision
    scores, lists = clean.predictions.scores, clean.predictions.lists
    # Junk would be alike in any case.
    if only_lists(experiment.model.plugin):
        is_junk = np.all(lists == NO_ITEM)
    else:
        is_junk = pd.Series(scores[:, 0]).nunique() == 1
    is_alike = np.array_equal(scores, dirty.predictions.scores, equal_nan=True)
    if dirty.log.used_backbone or not is_alike or np.any(lists != dirty.predictions.lists):
        return True
    return False if has_changed and not is_junk else None


def _list_counts(log: Log) -> dict[str, int]:
    logged = ((*name.partition("/"), count) for name, count in log.values.items())
    return {name: int(count) for prefix, _, name, count in logged if prefix == LISTS}
