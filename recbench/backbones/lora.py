"""The shape of a low-rank adapter, and what any training of one needs."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from recbench.backbones.backbone import Backbone
from recbench.core.options import Options
from recbench.training.plan import Training


class Lora(Options):
    """The shape of a low-rank adapter."""

    rank: int = Field(8, gt=0)
    """The adapter's rank."""
    alpha: int = Field(16, gt=0)
    """The update is scaled by alpha / rank."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout on the adapter's input."""
    layers: Literal["query-value", "attention", "all-linear"] = "all-linear"
    """all-linear, attention or query-value. The output head is never adapted."""


@dataclass(frozen=True)
class AdapterJob:
    """A subclass adds the examples, and so holds all that its stage reads."""

    backbone: Backbone
    lora: Lora
    training: Training
    seed: int
