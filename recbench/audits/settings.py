"""The settings of an audit, layered as file < flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbench.core.errors import InputError
from recbench.core.options import flatten
from recbench.detection.options import AuditSettings, CalibrationOptions
from recbench.settings import users_layer

_DEFAULT_DATA = "ml-100k"


def resolve_audit_settings(
    file: Path | None, flags: Mapping[str, Any], assignments: Mapping[str, Any]
) -> AuditSettings:
    given = users_layer(file, flags, assignments)
    settings = AuditSettings.parse(given)
    said, endpoint = flatten(given), settings.endpoint
    if not (said.get("backbone.name") or endpoint.url or endpoint.model):
        raise InputError("Name the model to audit, with --backbone ID or --endpoint URL.")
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
