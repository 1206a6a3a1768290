"""The settings of an audit, layered as file < flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recbench.backbones.endpoint.options import EndpointOptions
from recbench.backbones.lora import Lora
from recbench.backbones.options import BackboneOptions
from recbench.core.errors import InputError
from recbench.core.options import Choice, Options, flatten
from recbench.detection.options import AuditOptions
from recbench.settings import users_layer

_DEFAULT_DATA = "ml-100k"


class CalibrationOptions(Options):
    doses: list[Annotated[int, Field(gt=0)]] = Field([2, 8, 32], min_length=1)
    """A backbone is taught the leak for each of these numbers of passes."""
    rows: Annotated[int, Field(ge=100)] | Literal["all"] = 400
    """How many lines of each file take part, or all. Half of them leak."""
    passage: int = Field(8, gt=0, le=50)
    """Lines leak in passages of this many, since a crawler finds them next to one another."""
    lora: Lora = Lora(rank=32, alpha=64)
    batch_size: int = Field(4, gt=0)
    """Passages in one step."""
    learning_rate: float = Field(1e-3, gt=0)
    """The step size at its peak."""

    @field_validator("doses", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, int) else given


class AuditSettings(Options):
    format: Literal[1] = 1
    """The version of the configuration format."""
    dataset: Choice = Choice()
    backbone: BackboneOptions = BackboneOptions()
    endpoint: EndpointOptions = EndpointOptions()
    audit: AuditOptions = AuditOptions()
    calibrate: bool = False
    """--calibrate: also plant known leaks, and measure how well each method finds them."""
    calibration: CalibrationOptions = CalibrationOptions()
    seed: int = Field(0, ge=0)
    """Decides the lines that are asked for, the controls and the planted leaks."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    threads: int | None = Field(None, gt=0, le=1024)
    """CPU threads, which decide how sums are rounded. By default, PyTorch's choice."""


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
