"""Noting what a language model is asked and what it answers, while someone listens."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from recbench.backbones.prompt import Text, as_prompt
from recbench.core.variables import holding

KEPT_OUTPUTS = 20

Kind = Literal["generation", "likelihood", "yes-no"]
Output = tuple[str | None, float | None, bool | None]
"""A text, its log-probability, and whether it was cut off. What is not known is None."""
_Given = TypeVar("_Given")


class Exchange(NamedTuple):
    kind: Kind
    given: object
    """The prompt as the recommender gave it."""
    asked: str
    """The prompt after any shortening."""
    outputs: Sequence[Output]
    user: str | None = None
    item: str | None = None


@dataclass
class Transcript:
    exchanges: list[Exchange] = field(default_factory=list)
    owners: dict[int, tuple[object, str | None]] = field(default_factory=dict)
    """By a prompt's `id`: the prompt, held so that no other takes that id, and its user."""


_current: ContextVar[Transcript | None] = ContextVar("transcript", default=None)


def noting_in(transcript: Transcript | None) -> AbstractContextManager[None]:
    """With None, nothing is noted."""
    return holding(_current, transcript)


def for_users(prompts: Iterable[_Given], users: Iterable[str]) -> list[_Given]:
    """Equal copies of the prompts, each of which the transcript knows as its user's.

    They may be asked in any order and in any number of calls. They are known by identity, since
    two users may have the same prompt, so one that is built anew from a copy has no user.
    """
    # `copy` would give the same string back.
    copies: list[Any] = [f"{own} "[:-1] if isinstance(own, str) else copy(own) for own in prompts]
    owners = (_current.get() or Transcript()).owners
    for prompt, user in zip(copies, users, strict=True):
        # Python has only one empty string, so that cannot tell two users apart.
        owners[id(prompt)] = prompt, None if id(prompt) in owners else user
    return copies


def note(exchanges: Iterable[Exchange]) -> None:
    """A generator is not run unless someone listens."""
    if transcript := _current.get():
        for each in exchanges:
            _, owner = transcript.owners.get(id(each.given), (None, each.user))
            transcript.exchanges.append(each._replace(user=owner))


def note_generations(
    prompts: Sequence[object], asked: Iterable[str], found: Sequence[Sequence[Any]]
) -> None:
    """`found` has each prompt's `Generation`s, the likeliest first."""
    outputs = ([(g.text, g.logprob, g.truncated) for g in own[:KEPT_OUTPUTS]] for own in found)
    note(Exchange("generation", *each) for each in zip(prompts, asked, outputs, strict=True))


def note_likelihoods(
    pairs: Iterable[tuple[Text, str]], logprobs: Iterable[float], dropped: Sequence[int] = ()
) -> None:
    """`dropped` counts the history that each pair lost, where that is known."""
    texts: dict[str, str] = {}

    def exchanges() -> Iterator[Exchange]:
        for place, ((context, text), logprob) in enumerate(zip(pairs, logprobs, strict=True)):
            asked = as_prompt(context).text(dropped[place] if dropped else 0)
            # A whole catalogue may follow one prompt, which is then held once.
            asked = texts.setdefault(asked, asked)
            yield Exchange("likelihood", context, asked, [(text, float(logprob), None)])

    note(exchanges())
