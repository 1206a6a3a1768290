"""What a scenario plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from pydantic import Field, model_validator

from recbench.backbones.lora import Lora
from recbench.core.options import Choice
from recbench.core.options import Options as BaseOptions
from recbench.core.registry import Plugin
from recbench.leakage.record import Record
from recbench.leakage.templates import OwnText
from recbench.training.plan import Training

Channel = Literal["backbone", "training-data"]


@dataclass(frozen=True)
class Leak:
    """What a scenario gives away."""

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
        template: str | Choice = "labelled"
        """The wording of leaked rows, such as next-item. `recbench list templates` has all."""
        text: str | None = Field(None, min_length=1)
        """In place of a template: your own wording, such as `I {opinion} {title}.`"""
        lora: Lora = Lora(rank=32, alpha=64)
        """The adapter that carries the leak."""
        training: Training = Training(epochs=28, batch_size=64, learning_rate=8e-4)
        """How long and how fast that adapter is trained."""

        @model_validator(mode="before")
        @classmethod
        def _one_wording(cls, given: Any) -> Any:
            """The text takes the place of the default template, but of none that was named."""
            if not (isinstance(given, dict) and isinstance(given.get("text"), str)):
                return given
            # A scenario may have an option of that name for a purpose of its own.
            if sum("text" in vars(each).get("__annotations__", ()) for each in cls.__mro__) > 1:
                return given
            if given.get("template", OwnText.name) != OwnText.name:
                raise ValueError("give text or template, not both")
            return given | {"template": OwnText.name}

    @abstractmethod
    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        """Choose from all labelled `rows`, whose column `part` is train, valid or test."""
