"""Training a plan. Importing this loads no torch."""

from pathlib import Path
from typing import Any

from recbench.training.plan import Plan


def fit(plan: Plan, folder: Path) -> dict[str, Any]:
    """Train in a stage's `folder`, from its checkpoint if it has one. Returns facts to log."""
    from recbench.training.loop import run

    return run(plan, folder)
