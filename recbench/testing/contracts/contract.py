"""What the contracts of all kinds of plugin share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbench.backbones.backbone import Backbone
from recbench.core.options import Options


class Skip(Exception):
    """Raised by a check that has nothing to try. It does not count as passed."""


@dataclass
class Contract:
    """Each of its `checks` is the method of that name, which fails by raising."""

    plugin: Any
    options: Options
    scratch: Path
    task: str = ""
    backbone: Backbone | None = None

    checks = tuple[str, ...]()
    needed = 1
    """How many of the first checks must pass for the later ones to mean anything."""
    note = ""
