"""What a scenario plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from recbench.backbones.lora import Lora
from recbench.core.options import Options as BaseOptions
from recbench.core.registry import Plugin
from recbench.leakage.record import Record as Record  # SHIM
from recbench.training.plan import Training

Channel = Literal["backbone", "training-data"]
Template = Literal["labelled", "next-item", "raw"]


@dataclass(frozen=True)
class Leak:
    rows: Sequence[int] = ()
    """The index labels of the leaked benchmark rows. The core writes their text."""
    outside: Sequence[Record] = ()
    """Records from other domains."""
    outside_note: str = ""
    """What a reader must know about those records. Every output repeats it."""
    answers_from: Mapping[int, int] = field(default_factory=dict)
    """Leaked rows that are written with another leaked row's answer, and that row."""
    would_be_seen: Sequence[int] = ()
    """For a control: the rows of the leak that it stands beside. They get a slice of their own."""
    reseeds: bool = False
    """For a control: the dirty arm trains with another seed."""


class Scenario(Plugin, ABC):
    """A plugin that chooses what leaks. Its `Options` extend `Scenario.Options`."""

    kind = "scenario"

    class Options(BaseOptions):
        channel: Channel | None = None
        """backbone or training-data. By default backbone, for a model that has one."""
        template: Template = "labelled"
        """labelled (a row in the task's words, with its answer), next-item (with no label) or raw
        (the data file's own line)."""
        lora: Lora = Lora(rank=32, alpha=64)
        training: Training = Training(epochs=28, batch_size=64, learning_rate=8e-4)

    @abstractmethod
    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        """Choose from all labelled `rows`, whose column `part` is train, valid or test."""
