"""What can be asked of any language model, here or behind an endpoint."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from recbench.core.arrays import Floats

Role = Literal["system", "user", "assistant"]
Fault = Literal["error", "time-out", "refused", "empty"]


def without_thoughts(reply: str) -> str:
    return re.sub(r"<think>.*?(</think>|$)", "", reply, flags=re.DOTALL)


@dataclass(frozen=True)
class Request:
    """One question in two forms. A chat model gets the `messages`, and a base model the `text`."""

    messages: tuple[tuple[Role, str], ...]
    text: str
    max_tokens: int
    stop: str | None = None
    """Ends a base model's reply, and is no part of it. A chat model ends its own turn."""


@dataclass(frozen=True)
class Generation:
    text: str = ""
    truncated: bool = False
    """It reached `max_tokens`."""
    fault: Fault | None = None
    """Why there is no answer to judge. Such a reply is never a miss."""

    @classmethod
    def of(cls, text: str, truncated: bool = False) -> "Generation":
        return cls(text, truncated, None if text.strip() else "empty")


@dataclass(frozen=True)
class Likelihood:
    """A text's tokens, each given those before it."""

    log_probabilities: Floats
    standardised: Floats | None = None
    """By the mean and deviation over the vocabulary at that place, where the back end has those."""


class LanguageModel(ABC):
    """Always takes the likeliest token, and never asks again what has been answered."""

    is_chat: bool

    @abstractmethod
    def write(self, requests: Sequence[Request], later: int = 0) -> list[Generation]:
        """A reply for each request. `later` more will follow, and count toward a spending cap."""

    @abstractmethod
    def likelihoods(self, texts: Sequence[tuple[str, str]]) -> list[Likelihood] | None:
        """For each (context, text), of the text's tokens. None if the back end gives none."""

    @property
    @abstractmethod
    def versions(self) -> list[str]:
        """What answered: a backbone's revision, or each version that a server has reported."""

    @property
    def parameters(self) -> int | None:
        return None
