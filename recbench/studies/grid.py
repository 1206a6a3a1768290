"""From a study's grids to each cell's settings and plugins, checked without reading any data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recbench.audits.api import resolve_audit_settings
from recbench.core.digests import digest
from recbench.core.errors import InputError
from recbench.core.options import Choice
from recbench.core.progress import say
from recbench.core.registry import Chosen, Registry
from recbench.costs.needs import CellSettings
from recbench.data.loading import choose_dataset
from recbench.detection.options import AuditSettings
from recbench.detection.scoring import resolve_detectors
from recbench.experiment.checks import check_adapter
from recbench.experiment.chosen import with_real_sources
from recbench.experiment.mitigations import resolve_mitigations
from recbench.experiment.unused import Inert, group_of, inert_in_audit, inert_settings, unused_notes
from recbench.results.audit import AuditResult
from recbench.results.cluster import Machine
from recbench.results.evaluation import EvalResult
from recbench.results.files import AUDIT, RESULT
from recbench.settings import Settings, resolve_settings
from recbench.studies.axes import Asked, Dotted, combinations, dotted, label_all, over
from recbench.studies.file import Design
from recbench.tasks.choice import TASKS, choose_metrics

_FOR_MODELS_ALONE = set(Settings.model_fields) - set(AuditSettings.model_fields)
_FOR_AUDITS_ALONE = set(AuditSettings.model_fields) - set(Settings.model_fields)
Plugins = list[Chosen[Any]]


@dataclass(frozen=True)
class Pin:
    """What a cell's shards run on, and the file that says so."""

    machine: Machine
    file: Path


@dataclass(frozen=True)
class Cell:
    label: str
    settings: CellSettings
    pin: Pin | None = field(default=None, kw_only=True)

    @property
    def is_audit(self) -> bool:
        return isinstance(self.settings, AuditSettings)

    def read(self, folder: Path) -> EvalResult | AuditResult:
        document, name = (AuditResult, AUDIT) if self.is_audit else (EvalResult, RESULT)
        return document.read(folder / name)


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
            resolved = resolve_settings(None, {"preset": preset}, values, registry)
            settings = with_real_sources(resolved, registry)
        distinct.setdefault(digest(_identity(settings, registry)), (values, settings))
    say(*_unused_by_all(offered, [settings for _, settings in distinct.values()], registry))
    labels = label_all([values for values, _ in distinct.values()])
    return [Cell(label, each[1]) for label, each in zip(labels, distinct.values(), strict=True)]


def _unused_by_all(offered: Dotted, cells: list[CellSettings], registry: Registry) -> list[str]:
    """Notes about the options for all cells that can act in none."""
    names, reasons = list(offered), Inert()
    for cell in cells:
        if isinstance(cell, AuditSettings):
            inert = inert_in_audit(cell, registry)
        else:
            inert = inert_settings(cell, registry.get("model", str(cell.model.name)))
        sections = type(cell).model_fields
        names = [n for n in names if group_of(n, inert) or not group_of(n, sections)]
        reasons |= inert
    return unused_notes(names, reasons)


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


def plugins_of(settings: CellSettings, registry: Registry) -> Plugins:
    if isinstance(settings, AuditSettings):
        found = [registry.resolve("probe", each, "probe") for each in settings.audit.probes]
        found += resolve_detectors(settings.audit, registry)
    else:
        found = _of_evaluation(settings, registry)
    dataset = choose_dataset(settings.dataset, {}, registry)
    found.append(Chosen(type(dataset), dataset.options))
    if typed_in := [plugin.name for plugin, _ in found if plugin.__module__ == "__main__"]:
        raise InputError(
            f"Workers cannot find the plugin {typed_in[0]}, which a script or notebook defines. "
            "Move it to a file of its own, and name that file's folder in `plugins`."
        )
    return found


def _of_evaluation(settings: Settings, registry: Registry) -> Plugins:
    if settings.leak.name is None and settings.leak.options:
        option = next(iter(settings.leak.options))
        raise InputError(f"leak.{option} is set, but no leak is named. Add `leaks: [NAME]`.")
    choices = [("model", settings.model, "model")]
    choices += [("scenario", settings.leak, "leak")] if settings.leak.name is not None else []
    baseline = Choice(name=settings.baseline or TASKS[settings.task.name].baseline)
    found = [registry.resolve(*each) for each in (*choices, ("model", baseline, "baseline"))]
    check_adapter(settings, found[0][0])
    metrics = choose_metrics(settings.task, found[0][0], registry)
    found += [Chosen(metric.plugin, metric.options) for metric in metrics]
    return found + resolve_mitigations(settings, registry)


def _identity(settings: CellSettings, registry: Registry) -> list[Any]:
    """The same for two cells that differ only in whether they name a default."""
    plugins = [(plugin.name, options) for plugin, options in plugins_of(settings, registry)]
    # An option that is named is kept out of a search, even if its value is the default.
    searched = settings.model if isinstance(settings, Settings) and settings.trials else None
    rest = settings.model_dump(mode="json", exclude={"model", "leak", "mitigations", "dataset"})
    return [plugins, searched, rest]
