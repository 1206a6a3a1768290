"""`audit`: has this language model seen this data set?"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbench.backbones.given_adapter import NO_TUNING_IN_FOUR_BITS
from recbench.core.errors import InputError
from recbench.core.options import flatten
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.detection.options import AuditSettings, CalibrationOptions
from recbench.experiment.checks import check_adapter_is_local
from recbench.experiment.request import Data, differing, flags_and_frames
from recbench.experiment.unused import inert_in_audit, unused_notes
from recbench.outcomes.audit import Audit
from recbench.results.labels import Labels
from recbench.settings import Values, users_layer, with_adapters_base
from recbench.store.workspace import Workspace

_DEFAULT_DATA = "ml-100k"


def audit(
    backbone: str | Path | None = None,
    *,
    adapter: str | Path | None = None,
    endpoint: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    calibrate: bool = False,
    seed: int | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    run_name: str | None = None,
    tags: Mapping[str, str] | None = None,
    experiment: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Audit:
    """Ask a model for the lines of a data set's files, and compare it with blind guessing.

    The arguments are the flags of `recbench audit`. `options` is `--set`, such as
    `{"audit.rows": 500}`. With an `endpoint`, `backbone` names the model to ask it for.
    """
    place = Workspace.at(workspace, Labels.checked(run_name, tags, experiment))
    named = {"backbone": backbone, "endpoint.url": endpoint, "dataset": dataset, "seed": seed}
    named |= {"backbone.adapter": adapter, "calibrate": calibrate or None, "device": device}
    flags, frames = flags_and_frames(named, data, items)
    settings = resolve_audit_settings(Path(config) if config else None, flags, options or {})
    registry = Registry(plugins)
    typed = flatten(users_layer(None, flags, options or {}))
    changed = differing(settings.model_dump(), AuditSettings().model_dump())
    with quiet_libraries(progress):
        unused = unused_notes(dict.fromkeys([*typed, *changed]), inert_in_audit(settings, registry))
        from recbench.audits.running import run_audit

        return run_audit(settings, registry, place, frames, unused=unused)


def resolve_audit_settings(file: Path | None, flags: Values, assignments: Values) -> AuditSettings:
    """Flags win over the file."""
    given = with_adapters_base(users_layer(file, flags, assignments))
    settings = AuditSettings.parse(given)
    said, endpoint = flatten(given), settings.endpoint
    if not (said.get("backbone.name") or endpoint.url or endpoint.model):
        raise InputError("Name the model to audit, with --backbone ID or --endpoint URL.")
    check_adapter_is_local(settings)
    if settings.backbone.adapter and settings.backbone.four_bit and settings.calibrate:
        raise InputError(f"--calibrate trains on planted leaks. {NO_TUNING_IN_FOUR_BITS}")
    changes: dict[str, Any] = {}
    if endpoint.url and not endpoint.model:
        changes["endpoint"] = endpoint.model_copy(update={"model": said.get("backbone.name")})
    if not (settings.dataset.name or settings.dataset.options.get("path")):
        changes["dataset"] = settings.dataset.model_copy(update={"name": _DEFAULT_DATA})
    if settings.calibration != CalibrationOptions() and not settings.calibrate:
        raise InputError("Options of the calibration are set, but none is run. Add --calibrate.")
    if settings.calibrate and (endpoint.url or endpoint.model):
        raise InputError("--calibrate trains on planted leaks, so it needs a local --backbone.")
    return settings.model_copy(update=changes)
