"""What an MLflow run is to hold, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from recbench.core.options import flatten
from recbench.metrics.results import Interval

NOTE = "mlflow.note.content"
"""The tag that MLflow shows as a run's description."""
LONGEST_TEXT = 5000

Curve: TypeAlias = Sequence[tuple[int, float]]
Figures: TypeAlias = dict[str, float | Curve | None]


@dataclass(frozen=True)
class RunData:
    """The recorder leaves out None, shortens long texts, and spells a metric's `@` as `_at_`."""

    params: Mapping[str, object] = field(default_factory=dict)
    metrics: Mapping[str, float | Curve | None] = field(default_factory=dict)
    """A number, or a curve of (step, value)."""
    tags: Mapping[str, str | None] = field(default_factory=dict)

    def __or__(self, other: "RunData") -> "RunData":
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return RunData(*({**own, **more} for own, more in parts))


def as_params(settings: Mapping[str, Any]) -> dict[str, object]:
    """Nested settings under dotted names.

    >>> as_params({"model": {"name": "bpr", "size": 8}})
    {'model': 'bpr', 'model.size': 8}
    """
    return {name.removesuffix(".name"): value for name, value in flatten(settings).items()}


def with_interval(name: str, value: float | None, ci: Interval | None) -> Figures:
    """A figure, and the ends of its interval as `NAME_ci_low` and `NAME_ci_high`."""
    low, high = ci or (None, None)
    return {name: value, f"{name}_ci_low": low, f"{name}_ci_high": high}
