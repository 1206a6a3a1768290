"""What a cell has to do: an evaluation or an audit, with its data and backbone looked up."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from recbench.audits.settings import AuditSettings
from recbench.audits.target import prepare_subject
from recbench.core.registry import Registry
from recbench.experiment.prepare import prepare_experiment
from recbench.experiment.warnings import data_warnings
from recbench.settings import Settings
from recbench.store.workspace import Workspace
from recbench.studies.grid import CellSettings
from recbench.studies.keys import audit_key, cell_key

if TYPE_CHECKING:
    from recbench.experiment.run import Planned


@dataclass(frozen=True)
class Work:
    key: str
    notes: list[str]
    stages: "Callable[[], list[Planned]]"
    run: Callable[[], Path]
    """Gives the folder of the results."""


def prepare(settings: CellSettings, workspace: Workspace, registry: Registry) -> Work:
    if isinstance(settings, AuditSettings):
        return _audit(settings, workspace, registry)
    return _evaluation(settings, workspace, registry)


def _evaluation(settings: Settings, workspace: Workspace, registry: Registry) -> Work:
    from recbench.experiment.run import planned_stages, run_experiment

    experiment = prepare_experiment(settings, {}, registry)
    key = cell_key(experiment, registry)
    return Work(
        key,
        [f"Device: {experiment.device.description}", *data_warnings(experiment)],
        lambda: planned_stages(experiment, workspace),
        lambda: run_experiment(experiment, workspace, key).folder,
    )


def _audit(settings: AuditSettings, workspace: Workspace, registry: Registry) -> Work:
    from recbench.audits.running import run_audit
    from recbench.backbones.endpoint.identity import own_rows_warning
    from recbench.experiment.run import Planned

    target, url = prepare_subject(settings, {}, registry), settings.endpoint.url
    key, warning = audit_key(target), url and own_rows_warning(target.dataset, url)
    return Work(
        key,
        [f"Device: {target.device.description}", *target.data.notes, *filter(None, [warning])],
        lambda: [Planned("audit", key, False)],
        lambda: run_audit(settings, registry, workspace, cell=key).folder,
    )
