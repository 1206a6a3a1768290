"""What a cell has to do: an evaluation or an audit, with its data and backbone looked up."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbench.audits.target import AuditTarget
from recbench.cache.code import code_digest, used_modules
from recbench.core.digests import digest
from recbench.core.notes import DEVICE
from recbench.core.registry import Registry
from recbench.costs.needs import CellSettings
from recbench.data.loading import own_rows_warning
from recbench.detection.options import AuditSettings
from recbench.experiment.chosen import Experiment
from recbench.experiment.prepare import prepare_experiment
from recbench.experiment.warnings import data_warnings, opening_lines
from recbench.leakage.injection import as_text
from recbench.results.study import PlannedStage
from recbench.settings import Settings
from recbench.store.workspace import Workspace
from recbench.studies.grid import plugins_of

WORDING = ("recbench.reporting", "recbench.experiment.warnings", "recbench.audits.verdict")
"""These only put results into words, so they are in no cell's key."""


@dataclass(frozen=True)
class Work:
    key: str
    """Unlike a stage's, it also covers the metrics, the statistics and the result's format."""
    notes: list[str]
    stages: Callable[[], list[PlannedStage]]
    run: Callable[[], tuple[Path, dict[str, str]]]
    """Gives the folder of the results, and the user's modules that only running has revealed."""


def prepare(settings: CellSettings, workspace: Workspace, registry: Registry) -> Work:
    if isinstance(settings, AuditSettings):
        return _audit(settings, workspace, registry)
    return _evaluation(settings, workspace, registry)


def _evaluation(settings: Settings, workspace: Workspace, registry: Registry) -> Work:
    from recbench.experiment.planning import planned_stages
    from recbench.experiment.run import run_experiment

    experiment = prepare_experiment(settings, {}, registry)
    plugins = [plugin for plugin, _ in plugins_of(experiment.settings, registry)]
    plugins += [each.signal.plugin for each in experiment.mitigations if each.signal]
    plugins += [type(experiment.leak.template)] if experiment.leak else []
    inputs = {
        "searched": sorted(experiment.search_space),
        "data": [experiment.interactions.key, experiment.interactions.notes, experiment.rows.table],
        "models": [model.key for model in (experiment.backbone, experiment.endpoint) if model],
        "leak": _leak(experiment),
    }
    key = _key(experiment, inputs, [run_experiment, *plugins])

    def run() -> tuple[Path, dict[str, str]]:
        done = run_experiment(experiment, workspace, key)
        staged = {name: state for stage in done._stages for name, state in stage.modules.items()}
        return done.folder, used_modules(plugins) | staged

    notes = [*opening_lines(experiment), *data_warnings(experiment)]
    return Work(key, notes, lambda: planned_stages(experiment, workspace), run)


def _audit(settings: AuditSettings, workspace: Workspace, registry: Registry) -> Work:
    from recbench.audits.running import run_audit
    from recbench.audits.verdict import adapter_notes

    target, url = AuditTarget(settings, {}, registry), settings.endpoint.url
    plugins = [plugin for plugin, _ in plugins_of(target.settings, registry)]
    inputs = {
        "data": [target.data.key, target.data.notes, target.called, target.unavailable],
        "files": [sample.listing for sample in target.samples],
        "models": [model.key for model in (target.model, target.reference) if model],
    }
    key = _key(target, inputs, [run_audit, *plugins])

    def run() -> tuple[Path, dict[str, str]]:
        return run_audit(settings, registry, workspace, cell=key).folder, used_modules(plugins)

    warning = url and own_rows_warning(target.dataset, url)
    notes = [f"{DEVICE} {target.device.description}", *target.data.notes, *adapter_notes(target)]
    notes += [warning] if warning else []
    return Work(key, notes, lambda: [PlannedStage("audit", key)], run)


def _key(checked: Experiment | AuditTarget, inputs: dict[str, Any], code: list[Any]) -> str:
    # An endpoint's key stands for it, so that raising a cap repeats no finished cell.
    settings = checked.settings.model_dump(mode="json", exclude={"device", "endpoint"})
    # The code leads to the metrics and to `results`, which holds the formats.
    syntax = code_digest(code, without=WORDING)
    return f"cell-{digest([inputs, settings, checked.device.arithmetic, syntax])[:16]}"


def _leak(experiment: Experiment) -> Any:
    """Its text and a ready backbone come from files that no setting describes."""
    if experiment.ready and experiment.ready.backbone:
        return experiment.ready.backbone.key
    if not (leak := experiment.leak):
        return None
    is_text = experiment.backbone and leak.scenario.options.channel != "training-data"
    records = as_text(leak, experiment.rows).records if is_text else None
    # The scenario and the template count by their code, and their options are among the settings.
    return [vars(leak) | {"scenario": None, "template": None}, records]
