"""All that one tuning stage reads. It holds no weights, so its key needs no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import pandas as pd

from recbench.backbones.backbone import Backbone
from recbench.backbones.lora import Lora
from recbench.cache.stages import Stage
from recbench.core.arrays import Floats
from recbench.llm.vectors import PromptBatch
from recbench.training.plan import Training

if TYPE_CHECKING:
    import torch

Logits = TypeVar("Logits", Floats, "torch.Tensor")
Score = Literal["yes-minus-no", "yes"]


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
    filled: tuple[PromptBatch, PromptBatch]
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
