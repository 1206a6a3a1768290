"""A cell's key. Unlike a stage's, it also covers the statistics, the wording and the files."""

from typing import Any

from recbench.audits.target import AuditTarget
from recbench.cache.code import code_digest
from recbench.core.digests import digest
from recbench.core.registry import Registry
from recbench.experiment.chosen import Experiment
from recbench.experiment.warnings import data_warnings
from recbench.leakage.injection import as_text
from recbench.studies.plugins import plugins_of


def cell_key(experiment: Experiment, registry: Registry) -> str:
    from recbench.experiment.run import run_experiment

    plugins = [plugin for plugin, _ in plugins_of(experiment.settings, registry)]
    plugins += [guard.signal.plugin for guard in experiment.guards if guard.signal]
    parts = {
        "searched": sorted(experiment.search_space),
        "data": [experiment.interactions.key, experiment.rows.table, data_warnings(experiment)],
        "backbone": experiment.backbone.key if experiment.backbone else None,
        "endpoint": experiment.endpoint.key if experiment.endpoint else None,
        "leak": _leak(experiment),
        "code": code_digest([run_experiment, *plugins]),
    }
    return _key(experiment, parts)


def audit_key(target: AuditTarget) -> str:
    from recbench.audits.running import run_audit

    plugins = [type(target.dataset), *(type(probe) for probe, _ in target.files)]
    parts = {
        "data": [target.data.key, target.data.notes, target.called, target.unavailable],
        "files": [listing for _, listing in target.files],
        "models": [model.key for model in (target.model, target.reference) if model],
        "code": code_digest([run_audit, *plugins]),
    }
    return _key(target, parts)


def _key(checked: Experiment | AuditTarget, parts: dict[str, Any]) -> str:
    shared = {
        # An endpoint's key stands for it, so that raising a cap repeats no finished cell.
        "settings": checked.settings.model_dump(mode="json", exclude={"device", "endpoint"}),
        "arithmetic": checked.device.arithmetic,
    }
    return f"cell-{digest(parts | shared)[:16]}"


def _leak(experiment: Experiment) -> Any:
    """Its text and a ready backbone come from files that no setting describes."""
    scenario, leak = experiment.scenario, experiment.leak
    if experiment.ready and experiment.ready.backbone:
        return experiment.ready.backbone.key
    if scenario and leak and experiment.backbone and scenario.options.channel != "training-data":
        return [leak, as_text(scenario, leak, experiment.rows).records]
    return leak
