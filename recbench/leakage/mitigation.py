"""What a mitigation plugin implements, and what it is told."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbench.core.arrays import Floats
from recbench.core.registry import Plugin
from recbench.leakage.record import Record
from recbench.leakage.templates import Template


@dataclass(frozen=True)
class Situation:
    """What someone who mitigates a leak could know. It holds no ledger."""

    split: str
    """The name of the split, such as global-time."""
    times: Floats
    """The timestamp of each scored row."""
    has_confidences: bool
    """Whether the sigmoid of a score is the model's confidence in a like."""
    has_corpus: bool
    """Whether the leak is text that recbench trains a backbone on."""
    leak_ends: float | None
    """The time of the latest leaked row: −inf if none leaks, and None if that is unknown."""
    texts: Callable[[Sequence[Template] | None], list[str]]
    """All rows of the benchmark, written in each of these templates; for None, in all it has."""


class Mitigation(Plugin):
    """A defence against leaks. Override any of the three methods; both arms get the same one.

    Refuse a situation by raising `InputError` in `__init__`, which runs before any training.
    """

    kind = "mitigation"
    signal: str | None = None
    """A model without a backbone, whose scores `rescore` needs. It is fitted on clean rows."""

    def __init__(self, options: Any, situation: Situation) -> None:
        super().__init__(options)
        self.situation = situation
        """What it may know of the run."""

    def admit(self, record: Record) -> bool:
        """Whether the backbone may learn this record."""
        return True

    def rescore(self, scores: Floats, signal: Floats | None) -> ArrayLike:
        """An arm's new score for each row."""
        return scores

    def retain(self, rows: pd.DataFrame, scores: Floats) -> ArrayLike:
        """Which unlabelled `rows` count. A row is measured only if both arms retain it."""
        return np.ones(len(rows), bool)
