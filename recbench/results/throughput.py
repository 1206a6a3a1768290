"""How fast backbones ran in `recbench doctor`. A dry run turns tokens into hours with it."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from recbench.results.base import Document, Part

Kind = Literal["finetune", "tune", "score", "generate"]
"""Training on next tokens, training on Yes or No, reading logits, and writing token by token."""


class Work(Part):
    """What a backbone computes."""

    kind: Kind
    tokens: int
    """Those that go through its layers, as `computed_tokens` counts them."""
    predicted: int
    """Those of them for which the whole vocabulary gets logits."""
    passes: int
    """Forward passes; in training, each with its backward pass."""


class Timing(Part):
    work: Work
    seconds: float
    """Without loading, tokenizing or the first pass."""
    peak_bytes: int


class Throughput(Part):
    backbone: str
    """Its id or folder, without a revision."""
    options: dict[str, Any]
    """`BackboneOptions.arithmetic`."""
    device: str
    """`Device.arithmetic`."""
    loading_seconds: float
    timings: list[Timing]
    """Each kind once or more, in batches of different shapes."""


class Throughputs(Document):
    cure: ClassVar[str] = "Delete it, and run `recbench doctor` again."

    format: int = 1
    measured: list[Throughput] = Field([])
    """The latest last. One replaces an earlier one with the same backbone, options and device."""
