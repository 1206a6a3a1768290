"""A dry run: what a study would do and what it needs. Nothing is trained, fetched or written."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from recbench.audits.settings import AuditSettings
from recbench.core.digests import digest
from recbench.core.errors import RunError
from recbench.core.registry import Registry
from recbench.experiment.outcome import FORMAT
from recbench.store.workspace import Workspace
from recbench.studies.cells import finished
from recbench.studies.grid import Cell, CellSettings
from recbench.studies.needs import BackboneNeed, DataNeed, EndpointNeed, backbone_needs, data_needs
from recbench.studies.running import check_here, distinct

# What a stage does not depend on, to tell which cells share it while their keys are unknown.
_IGNORED_BY = {
    "clean arm": {"leak", "mitigations"},
    "dirty backbone": {"model", "mitigations"},
    "dirty arm": {"mitigations"},
}


@dataclass(frozen=True)
class PlannedCell:
    label: str
    state: str
    """finished, left, or unchecked: its data, backbone or endpoint is missing."""
    stages: list[dict[str, Any]]
    settings: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """What `sweep(dry_run=True)` returns."""

    name: str
    title: str
    preset: str
    cells: list[PlannedCell]
    data: list[DataNeed]
    backbones: list[BackboneNeed]
    hardware: dict[str, Any]
    endpoints: list[EndpointNeed]

    @property
    def stages(self) -> dict[str, dict[str, int]]:
        """How many of each kind are `cached` and `left`. One that cells share counts once."""
        counts: dict[str, dict[str, int]] = {}
        states = {
            stage["key"]: (stage["name"], stage["cached"] or cell.state == "finished")
            for cell in sorted(self.cells, key=lambda cell: cell.state == "finished")
            for stage in cell.stages
        }
        for name, cached in states.values():
            counts.setdefault(name, {"cached": 0, "left": 0})["cached" if cached else "left"] += 1
        return counts

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench sweep --dry-run --json` prints."""
        return {"format": FORMAT, "dry_run": True, **asdict(self), "stages": self.stages}


def plan_cells(
    cells: Sequence[Cell], workspace: Workspace, registry: Registry
) -> tuple[list[PlannedCell], list[DataNeed], list[BackboneNeed]]:
    data = {cell.label: list(data_needs(cell.settings, registry)) for cell in cells}
    backbones = {cell.label: backbone_needs(cell.settings, registry) for cell in cells}
    at_hand = [
        cell
        for cell in cells
        if all(need.present for need in data[cell.label])
        and all(need.downloaded and not need.needs_allow_pickle for need in backbones[cell.label])
        # With only one of the two, it would fail or ask the server for its model.
        and bool(cell.settings.endpoint.url) == bool(cell.settings.endpoint.model)
    ]
    checked = distinct(check_here(at_hand, workspace, registry)) if at_hand else []
    if broken := [cell for cell in checked if cell.error]:
        raise RunError(f"The cell {broken[0].label} would fail. {broken[0].error}")
    by_label = {cell.label: cell for cell in checked}
    planned = []
    for cell in cells:
        if known := by_label.get(cell.label):
            state = "finished" if finished(known, workspace) else "left"
            stages = [{"name": s.name, "key": s.key, "cached": s.cached} for s in known.stages]
        elif cell in at_hand:  # It has turned out to be the same as an earlier one.
            continue
        else:
            state, stages = "unchecked", _foreseen(cell.settings, bool(backbones[cell.label]))
        settings = cell.settings.model_dump(mode="json")
        planned.append(PlannedCell(cell.label, state, stages, settings))
    return planned, _each_once(data), _each_once(backbones)


def _foreseen(settings: CellSettings, has_backbone: bool) -> list[dict[str, Any]]:
    if isinstance(settings, AuditSettings):
        return [{"name": "audit", "key": digest(settings), "cached": False}]
    names = ["clean arm"]
    if settings.leak.name is not None:
        names += ["dirty backbone", "dirty arm"] if has_backbone else ["dirty arm"]
    kept = {name: settings.model_dump(mode="json", exclude=_IGNORED_BY[name]) for name in names}
    return [{"name": name, "key": digest([name, kept[name]]), "cached": False} for name in names]


def _each_once(needs: dict[str, list[Any]]) -> list[Any]:
    return list(dict.fromkeys(need for own in needs.values() for need in own))
