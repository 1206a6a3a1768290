"""Trained vectors that stand in a prompt in place of tokens. Importing this loads no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbench.backbones.prompt import VECTOR
from recbench.core.errors import RunError
from recbench.llm.batch import Inputs, Shape
from recbench.llm.prompts import Position, Slots
from recbench.model import Context


@dataclass(frozen=True)
class SharedVectors:
    """A learned prompt: `count` vectors before the history and as many before the target."""

    count: int = 3

    def fill(self, rows: pd.DataFrame, context: Context) -> tuple[Slots, Shape, Inputs]:
        places = np.tile(np.arange(2 * self.count), (len(rows), 1))
        marks = [VECTOR * self.count] * len(rows)
        return Slots(marks, marks, "around"), Shape("table", 2 * self.count), places


@dataclass(frozen=True)
class IdVectors:
    """A free vector for each user and each item."""

    position: Position = "inline"

    def fill(self, rows: pd.DataFrame, context: Context) -> tuple[Slots, Shape, Inputs]:
        users, items = context.positions(rows)
        shape = Shape("table", len(context.users) + len(context.items))
        places = np.column_stack([users, items + len(context.users)])
        return _marks(rows, 2, self.position), shape, places


@dataclass(frozen=True)
class MappedVectors:
    """Another model's vectors, through two linear layers with `widening` times as many between.

    `features` gives rows × slots × numbers: two slots for a user and an item, or one for the pair.
    """

    features: Callable[[pd.DataFrame], ArrayLike]
    position: Position = "inline"
    widening: int = 10

    def fill(self, rows: pd.DataFrame, context: Context) -> tuple[Slots, Shape, Inputs]:
        features: Any = np.asarray(self.features(rows), np.float32)
        if features.ndim != 3 or features.shape[:2] not in ((len(rows), 1), (len(rows), 2)):
            raise RunError(
                f"Its features have the shape {features.shape}, not {len(rows):,} rows × 1 or 2 "
                "slots × numbers."
            )
        _, slots, size = features.shape
        shape = Shape("mapping", size, self.widening * size)
        return _marks(rows, slots, self.position), shape, features


Vectors = SharedVectors | IdVectors | MappedVectors


def _marks(rows: pd.DataFrame, slots: int, position: Position) -> Slots:
    marks = [VECTOR] * len(rows)
    return Slots(marks if slots == 2 else None, marks, position)
