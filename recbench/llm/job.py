"""All that one tuning stage reads. It holds no weights, so its key needs no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recbench.backbones.backbone import Backbone
from recbench.backbones.lora import Lora
from recbench.backbones.prompt import Prompt
from recbench.cache.stages import Stage
from recbench.core.arrays import Floats
from recbench.training.plan import Training

if TYPE_CHECKING:
    import torch

Logits = TypeVar("Logits", Floats, "torch.Tensor")
Score = Literal["yes-minus-no", "yes"]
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
class TuningJob:
    name: str
    backbone: Backbone
    previous: Stage | None
    lora: Lora
    score: Score
    training: Training
    train: pd.DataFrame
    valid: pd.DataFrame
    batches: tuple[PromptBatch, PromptBatch]
    """The prompts of `train` and of `valid`, with what their vectors are made from."""
    trains_lora: bool = True
    validate_every: int | None = None
    patience: int | None = None

    def inputs(self) -> dict[str, Any]:
        previous = self.previous.key if self.previous else None
        return vars(self) | {"backbone": self.backbone.key, "previous": previous}


def to_scores(logits: Logits, score: Score) -> Logits:
    """From an array or tensor of (Yes, No) logits to one score per row."""
    return logits[:, 0] - logits[:, 1] if score == "yes-minus-no" else logits[:, 0]
