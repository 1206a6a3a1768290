"""The figures that a model logs as it trains and answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from recbench.core.errors import RunError


@dataclass
class Log:
    """Figures for MLflow. They are held back until the whole evaluation has succeeded."""

    values: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    versions: list[str] = field(default_factory=list)
    """What an endpoint has said that it serves."""
    warnings: list[str] = field(default_factory=list)
    """Sentences that must stand beside the results."""
    used_backbone: bool = False
    """Whether the model asked, trained or loaded the language model of its arm."""

    def add(self, prefix: str, facts: Mapping[str, Any]) -> None:
        """Record numbers, and curves given as lists of (step, value), as `prefix/name`."""
        for name, fact in facts.items():
            key = metric_name(f"{prefix}/{name}")
            if isinstance(fact, Sequence):
                self.curves[key] = [(int(x), float(y)) for x, y in fact]
            else:
                self.values[key] = float(fact)


def metric_name(name: str) -> str:
    """MLflow would refuse a bad name only after all training, and it takes no `@`."""
    spelled = name.replace("@", "_at_")
    if len(spelled) > 250 or not re.fullmatch(r"\w[\w .-]*(/\w[\w .-]*)*", spelled):
        raise RunError(f"It logged {name!r}, but a name may hold only letters, digits and _ . - @.")
    return spelled
