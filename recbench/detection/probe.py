"""What a probe plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

from recbench.core.registry import Plugin
from recbench.data.listings import FileKind


class Probe(Plugin, ABC):
    """Asks for the lines of one file by their ids. The core owns the sample and the statistics."""

    kind = "probe"
    file: ClassVar[FileKind]
    """items, users or interactions."""

    @abstractmethod
    def instruction(self, dataset: str, form: str) -> str:
        """What a chat model is told. `form` shows a line, such as `MovieID::Title`."""

    @abstractmethod
    def guesses(self, answers: pd.Series, ids: pd.Series) -> Mapping[str, pd.Series | str]:
        """By name, what someone might answer who has never seen the file. The best is chance.

        `answers` and `ids` are the whole file in order. A guess for a line may use its id, the
        lines before it and what is commonest, but not its answer. A text is the guess for all.
        """

    @abstractmethod
    def is_close(self, opening: str, truth: str, answer: str) -> bool:
        """The fuzzy match. `opening` is the line's id and separator."""
