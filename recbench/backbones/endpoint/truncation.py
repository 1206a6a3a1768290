"""Telling from `usage.prompt_tokens` that a server has silently cut prompts to its context.

Its tokenizer is unknown, and some servers leave the tokens that they had cached out of the count.
So a count proves a cut only if no tokenizer and no cache can explain it.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rapidfuzz.distance import Prefix

from recbench.backbones.endpoint.connection import Body
from recbench.backbones.endpoint.responses import Usage

# A server cuts to its context, or to half of it. Far lower counts come from a cache.
_SHORTEST_CONTEXT, _LEAST_SHARE_OF_THE_TOP = 16, 0.4
_MOST_CHARACTERS_A_TOKEN = 6
# Prompts of equally many tokens differ in length by less than this factor and these characters.
_SPREAD, _SLACK = 1.2, 60

_Reported = tuple[str, int, int]
"""A prompt, its tokens, and those that are said to have been cached."""


def cut_prompts(bodies: Sequence[Body], usages: Sequence[Usage | None]) -> list[int]:
    """The reported tokens of each prompt that was cut."""
    reported = [
        (_text(body), usage.prompt_tokens, usage.cached_tokens or 0)
        for body, usage in zip(bodies, usages, strict=True)
        if usage and usage.prompt_tokens
    ]
    top = max((count for _, count, _ in reported), default=0)
    filling = min((text for text, count, _ in reported if count == top), key=len, default="")
    least, limits = max(_SHORTEST_CONTEXT, _LEAST_SHARE_OF_THE_TOP * top), set()
    for text, count, cached in _without_shared_openings(reported):
        words, room = len(text.split()), count + cached
        is_too_long = min(words, len(text) // _MOST_CHARACTERS_A_TOKEN) > room
        # Longer prompts get more tokens, until the context is full.
        allowed = _SPREAD * room / count
        outgrows = len(text) > allowed * len(filling) + _SLACK
        is_capped = count == top and outgrows and words > allowed * len(filling.split())
        if (is_too_long or is_capped) and count >= least:
            limits.add(count)
    return [count for _, count, _ in reported if count in limits]


def _without_shared_openings(
    reported: list[_Reported],
) -> Iterator[_Reported]:
    """An opening may have been cached only if a prompt with another count has it too."""
    runs = [list(own) for _, own in groupby(sorted(reported), lambda each: each[1])]
    for at, run in enumerate(runs):
        others = [before[-1][0] for before in runs[at - 1 : at]]
        others += [after[0][0] for after in runs[at + 1 : at + 2]]
        for text, count, cached in run:
            shared = max((Prefix.similarity(text, other) for other in others), default=0)
            yield text[shared:], count, cached


def _text(body: Body) -> str:
    return body.get("prompt") or "\n".join(each["content"] for each in body.get("messages", ()))
