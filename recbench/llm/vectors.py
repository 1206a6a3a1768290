"""Trained vectors that stand in a prompt in place of tokens. Importing this loads no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from recbench.backbones.prompt import VECTOR, Prompt
from recbench.core.errors import RunError
from recbench.llm.prompts import Position, Slots, learned_prompts, like_prompts
from recbench.model import Context

Inputs = NDArray[np.generic]
"""Rows × slots: a place in a table for each slot, or a further axis of features."""


@dataclass(frozen=True)
class Shape:
    """What is trained: a table of `size` vectors, or a mapping from `size` features."""

    kind: Literal["table", "mapping"]
    size: int
    hidden: int = 0


@dataclass(frozen=True)
class PromptBatch:
    prompts: list[Prompt]
    shape: Shape | None = None
    inputs: Inputs | None = None


@dataclass(frozen=True)
class SharedVectors:
    """A learned prompt: `count` vectors before the history and as many before the target."""

    count: int = 3

    def fill(self, rows: pd.DataFrame, context: Context) -> PromptBatch:
        places = np.tile(np.arange(2 * self.count), (len(rows), 1))
        return PromptBatch(
            learned_prompts(rows, self.count), Shape("table", 2 * self.count), places
        )


@dataclass(frozen=True)
class IdVectors:
    """A free vector for each user and each item."""

    position: Position = "inline"

    def fill(self, rows: pd.DataFrame, context: Context) -> PromptBatch:
        users, items = context.positions(rows)
        shape = Shape("table", len(context.users) + len(context.items))
        places = np.column_stack([users, items + len(context.users)])
        return PromptBatch(_with_slots(rows, 2, self.position), shape, places)


@dataclass(frozen=True)
class MappedVectors:
    """Another model's vectors, through two linear layers with `widening` times as many between.

    `features` gives rows × slots × numbers: two slots for a user and an item, or one for the pair.
    """

    features: Callable[[pd.DataFrame], ArrayLike]
    position: Position = "inline"
    widening: int = 10

    def fill(self, rows: pd.DataFrame, context: Context) -> PromptBatch:
        features: Any = np.asarray(self.features(rows), np.float32)
        if features.ndim != 3 or features.shape[:2] not in ((len(rows), 1), (len(rows), 2)):
            raise RunError(
                f"Its features have the shape {features.shape}, not {len(rows):,} rows × 1 or 2 "
                "slots × numbers."
            )
        _, slots, size = features.shape
        shape = Shape("mapping", size, self.widening * size)
        return PromptBatch(_with_slots(rows, slots, self.position), shape, features)


Vectors = SharedVectors | IdVectors | MappedVectors


def _with_slots(rows: pd.DataFrame, slots: int, position: Position) -> list[Prompt]:
    marks = [VECTOR] * len(rows)
    return like_prompts(rows, Slots(marks if slots == 2 else None, marks, position), marked=True)
