"""`check`: find a plugin, and put it through the contract of its kind."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbench.backbones.backbone import Backbone, resolve_backbone
from recbench.backbones.options import BackboneOptions
from recbench.core.errors import InputError, unknown
from recbench.core.options import Options, flatten, nested
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import KINDS, Folders, Plugin, Registry, is_built_in
from recbench.experiment.chosen import ChosenModel
from recbench.settings import resolve_settings
from recbench.tasks.choice import TASKS
from recbench.testing.contracts.contract import Contract
from recbench.testing.contracts.datasets import DatasetContract
from recbench.testing.contracts.declarations import check_members, check_options
from recbench.testing.contracts.detectors import DetectorContract
from recbench.testing.contracts.metrics import MetricContract
from recbench.testing.contracts.mitigations import MitigationContract
from recbench.testing.contracts.models import ModelContract
from recbench.testing.contracts.probes import ProbeContract
from recbench.testing.contracts.scenarios import ScenarioContract
from recbench.testing.contracts.templates import TemplateContract
from recbench.testing.findings import Finding, Findings, passes, reason_for, run_contract
from recbench.training.plan import Training

_MOST_EPOCHS = 2
_TOY_BACKBONE = "The backbone is a tiny one with random weights."
_CONTRACTS: dict[str, type[Contract]] = {
    "dataset": DatasetContract,
    "detector": DetectorContract,
    "metric": MetricContract,
    "mitigation": MitigationContract,
    "model": ModelContract,
    "probe": ProbeContract,
    "scenario": ScenarioContract,
    "template": TemplateContract,
}


def check(
    name: str,
    *,
    kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    backbone: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = False,
) -> Findings:
    """Run the contract tests on a plugin. In a test of your own: `assert check("mine")`.

    The arguments are the flags of `recbench check`, and `options` is `--set`. A fault of the plugin
    is a failed check; only a fault in what was asked raises `InputError`.
    """
    registry = Registry(plugins)
    plugin = registry.get(kind or _kind_of(name, registry), name)
    if backbone is not None and not getattr(plugin, "uses_backbone", False):
        raise InputError(f"{name} uses no backbone. Leave out --backbone.")
    if data is not None and plugin.kind != "dataset":
        raise InputError(f"A {plugin.kind} is checked on generated rows. Leave out --data.")
    given = flatten(options or {}) | ({} if data is None else {"dataset.path": data})
    findings = Findings(name, plugin, notes=list(registry.problems))
    try:
        parsed = _parsed(plugin, given)
    except InputError:
        raise
    except Exception as error:
        # The plugin's own validators run here.
        findings.checks.append(Finding("options", None, "failed", reason_for(error, plugin)))
        return findings
    # Never the workspace's cache: a fit that is found there proves nothing.
    with quiet_libraries(progress), TemporaryDirectory() as scratch:
        passes(findings, "options", lambda: check_options(parsed))
        tasks, weights = list(TASKS) if plugin.kind == "scenario" else [""], None
        if plugin.kind == "model":
            if not passes(findings, "members", lambda: check_members(ChosenModel(plugin, parsed))):
                return findings
            if cuts := {key: _MOST_EPOCHS for key in _long_trainings(parsed) if key not in given}:
                findings.notes.append(f"Cut to {_MOST_EPOCHS} for the checks: {', '.join(cuts)}.")
            tasks, parsed = plugin.tasks, _parsed(plugin, given | cuts)
        if plugin.kind == "detector" or getattr(plugin, "uses_backbone", False):
            weights = _backbone(backbone, Path(scratch))
            findings.notes += [] if backbone else [_TOY_BACKBONE]
        for task in tasks:
            contract = _CONTRACTS[plugin.kind](plugin, parsed, Path(scratch, task), task, weights)
            run_contract(contract, findings)
    return findings


def gives_way(plugin: type[Plugin]) -> bool:
    """A user's model may be called popularity or review, as a built-in metric or template is."""
    return is_built_in(plugin) and plugin.kind in ("metric", "detector", "template")


def _kind_of(name: str, registry: Registry) -> str:
    family = name.partition(":")[0]
    kinds = [kind for kind in KINDS if family in registry.of_kind(kind)]
    if not kinds:
        known = {each for kind in KINDS for each in registry.of_kind(kind)}
        raise InputError("\n".join([str(unknown("plugin", name, known)), *registry.problems]))
    kinds = [kind for kind in kinds if not gives_way(registry.of_kind(kind)[family])] or kinds
    if len(kinds) > 1:
        raise InputError(f"A {' and a '.join(kinds)} are named '{name}'. Choose one with --kind.")
    return kinds[0]


def _parsed(plugin: Any, given: Mapping[str, Any]) -> Options:
    section = "leak" if plugin.kind == "scenario" else plugin.kind
    if others := [key for key in given if not key.startswith(f"{section}.")]:
        raise InputError(
            f"Checking a {plugin.kind} takes only {section}.* options, not {others[0]}."
        )
    if plugin.kind not in ("model", "scenario", "dataset"):
        values = nested(given).get(section, {})
    else:
        settings = resolve_settings(None, {f"{section}.name": plugin.name}, given)
        values = getattr(settings, section).options
    options: Options = plugin.Options.parse(values, section)
    return options


def _long_trainings(options: Options, prefix: str = "model.") -> Iterator[str]:
    if isinstance(options, Training) and options.epochs > _MOST_EPOCHS:
        yield f"{prefix}epochs"
    for name, value in options:
        if isinstance(value, Options):
            yield from _long_trainings(value, f"{prefix}{name}.")


def _backbone(named: str | Path | None, scratch: Path) -> Backbone:
    from recbench.backbones.local.loading import load_encoder, load_network
    from recbench.testing.toy_backbone import write_toy_backbone

    source = write_toy_backbone(scratch / "backbone") if named is None else named
    backbone = resolve_backbone(BackboneOptions.parse({"name": os.fspath(source)}, "backbone"))
    # A backbone that cannot serve is the user's fault, and must not pass for the plugin's.
    load_encoder(backbone)
    load_network(backbone, "cpu")
    return backbone
