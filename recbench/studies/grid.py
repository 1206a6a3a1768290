"""From a study's grids to the settings of each cell."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from recbench.audits.api import resolve_audit_settings
from recbench.core.digests import digest
from recbench.core.errors import InputError
from recbench.core.registry import Registry
from recbench.detection.options import AuditSettings
from recbench.experiment.chosen import with_real_sources
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.files import AUDIT, RESULT
from recbench.settings import Settings, resolve_settings
from recbench.studies.axes import Asked, Dotted, combinations, dotted, over
from recbench.studies.file import Design
from recbench.studies.labels import label_all
from recbench.studies.plugins import with_defaults

CellSettings: TypeAlias = Settings | AuditSettings

_FOR_MODELS_ALONE = set(Settings.model_fields) - set(AuditSettings.model_fields)
_FOR_AUDITS_ALONE = set(AuditSettings.model_fields) - set(Settings.model_fields)


@dataclass(frozen=True)
class Cell:
    label: str
    settings: CellSettings

    @property
    def is_audit(self) -> bool:
        return isinstance(self.settings, AuditSettings)

    def read(self, folder: Path) -> EvalResult | AuditResult:
        return (
            AuditResult.read(folder / AUDIT) if self.is_audit else EvalResult.read(folder / RESULT)
        )


def expand(
    design: Design, preset: str, seeds: int | None, flags: Dotted, registry: Registry
) -> list[Cell]:
    """Each distinct cell in grid order, with every name and option checked. No data is read."""
    grids = [(layers, list(combinations(layers, seeds))) for layers in design.grids(preset)]
    marks_served = any("endpoint.model" in each.values for _, own in grids for each in own)
    asked: list[Asked] = []
    offered: Dotted = {}
    for layers, own in grids:
        shared = over(*(dotted(layer.settings) for layer in layers))
        if "preset" in shared:
            raise InputError("A study's `preset` stands beside its `settings`, not among them.")
        offered |= shared | flags
        asked += [_layered(shared, each, flags, marks_served, registry) for each in own]
    # An option that suits no cell is given to the first, whose plugin then says what is wrong.
    unused = {key: offered[key] for key in offered if not any(key in a.values for a in asked)}
    asked[0].values.update(unused)

    distinct: dict[str, tuple[Dotted, CellSettings]] = {}
    for each in {repr(own): own for own in (_trimmed(a, registry) for a in asked)}.values():
        values = each.values
        if each.is_audit:
            values, settings = {"model.name": "audit"} | values, _audit(values, preset)
        else:
            resolved = resolve_settings(None, {"preset": preset}, values)
            settings = with_real_sources(resolved, registry)
        distinct.setdefault(digest(with_defaults(settings, registry)), (values, settings))
    labels = label_all([values for values, _ in distinct.values()])
    return [Cell(label, each[1]) for label, each in zip(labels, distinct.values(), strict=True)]


def _layered(
    shared: Dotted, entries: Asked, flags: Dotted, marks_served: bool, registry: Registry
) -> Asked:
    """An option for all cells reaches only those that have it.

    Where a study marks some backbones as served, no other is sent to the endpoint.
    """
    names, own = over(shared, entries.values, flags), entries.values
    known: dict[str, set[str]]
    asks_llm = entries.is_audit
    if entries.is_audit:
        known = {name: set() for name in _FOR_MODELS_ALONE}
    else:
        known = {name: set() for name in _FOR_AUDITS_ALONE} | {"model": {"name"}, "leak": {"name"}}
        for section, kind in (("model", "model"), ("leak", "scenario")):
            if (name := names.get(f"{section}.name")) is not None:
                plugin = registry.get(kind, str(name))
                known[section] |= set(plugin.Options.model_fields)
                asks_llm |= kind == "model" and plugin.uses_backbone
    if not asks_llm or (marks_served and "endpoint.model" not in own):
        known["endpoint"], own = set(), _without(own, "endpoint.")

    def applicable(layer: Dotted) -> Dotted:
        paths = ((key, *key.split(".")) for key in layer)
        return {
            key: layer[key]
            for key, section, *option in paths
            if section not in known or {*option[:1]} & known[section]
        }

    return Asked(entries.is_audit, over(applicable(shared), own, applicable(flags)))


def _trimmed(asked: Asked, registry: Registry) -> Asked:
    """A backbone's name is that of the model to ask a server for, or nothing to a classic model."""
    values = asked.values
    if not asked.is_audit:
        if (name := values.get("model.name")) is None:
            raise InputError(
                "The study names no model and no audit. Add a line such as `models: [tallrec]`."
            )
        if not registry.get("model", str(name)).uses_backbone:
            values = _without(values, "backbone.")
    if values.get("endpoint.url") and "backbone.name" in values:
        values = {"endpoint.model": values["backbone.name"]} | values
    return Asked(asked.is_audit, values)


def _audit(values: Dotted, preset: str) -> CellSettings:
    """It has the data and backbone that an evaluation would have, but never a slice."""
    shared = {key: values[key] for key in values if key.startswith(("dataset.", "backbone."))}
    usual = resolve_settings(None, {"preset": preset}, shared)
    backbone = usual.backbone.model_dump(exclude={"name"} if values.get("endpoint.url") else None)
    below = dotted({"dataset.name": usual.dataset.name, "backbone": backbone})
    return resolve_audit_settings(None, {}, below | values)


def _without(values: Dotted, prefix: str) -> Dotted:
    return {key: value for key, value in values.items() if not key.startswith(prefix)}
