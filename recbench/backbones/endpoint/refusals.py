"""Learning from a server's refusals which fields it takes, and sending those from then on."""

import re
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from recbench.backbones.endpoint.connection import Body, Failure
from recbench.backbones.endpoint.options import SAMPLED
from recbench.core import progress

Changes = Mapping[str, int | None]
"""For each refused field, the lower number that stands for it, or None if it is not sent."""

_COUNTS = ("top_logprobs", "logprobs")
_USUAL_COUNT = 5
# In this order, since a server that takes only one of the two should keep the temperature.
_CONSEQUENCES = {
    "max_tokens": "the limit went as max_completion_tokens, which counts reasoning too",
    "top_p": "it was left out",
    "temperature": f"it was left out. So {SAMPLED}",
    "seed": "it was left out",
    "stop": "it was left out, and replies were cut afterwards",
}
# The words must stand right by the field, since errors also quote prompts and whole requests.
_BEFORE = (
    r"(?:unsupported|unknown|unrecognized|unexpected)(?: request| keyword)?"
    r"(?: parameter| value| argument| field| name| property)?s?(?: supplied)?"
    r"|(?:not|n't) support(?:ed on this model| the| parameters?)?"
    r"|extra_forbidden\W+loc\W+body"
)
_AFTER = r"(?:\w+ ){0,2}(?:not support|not allowed|not permitted|unsupported|deprecated)"
_OWN_WORDINGS = {
    "max_tokens": r"max_tokens\W+and\W+max_completion_tokens\W+at the same time",
    "top_p": r"top_p\W+(?:must be|cannot both)|top_p\W+and\W+temperature\W+cannot",
    "temperature": r"temperature\W+(?:must be|should be|only|may only|can only)",
}


def with_fields(body: Body, fields: Mapping[str, Any]) -> Body:
    """A field that is None is dropped."""
    return {name: value for name, value in {**body, **fields}.items() if value is not None}


def changed(body: Body, changes: Changes) -> Body:
    renamed = {"max_completion_tokens": body["max_tokens"]} if "max_tokens" in changes else {}
    return with_fields({**renamed, **body}, changes)


def explain(field: str, count: int | None) -> str:
    if field in _COUNTS:
        return (
            f"The endpoint refused so many {field}, and was asked for its {count} likeliest "
            "tokens only. That changes the score wherever an answer is not among them."
        )
    return f"The endpoint refused {field}: {_CONSEQUENCES[field]}."


class Refusals:
    """Shared by all threads. The `fixed` fields are the user's, and keep their values."""

    def __init__(self, fixed: Collection[str]) -> None:
        self._fixed = set(fixed) - {"max_tokens"}
        self._changes: Changes = {}
        self._tried: Changes = self._changes
        self._taken: set[tuple[str, str]] = set()
        self._lock, self._trial = threading.Lock(), threading.Lock()

    @contextmanager
    def turn(self, body: Body) -> Iterator[Changes]:
        """A server names one fault at a time, so one request tries a change while others wait."""
        with self._trial:
            if (changes := self._changes) is not self._tried:
                yield _acting_on(body, changes)
                self._tried = changes
                return
        yield _acting_on(body, changes)

    def note_taken(self, sent: Body) -> None:
        """What a server has once taken is not to blame for a later failure."""
        fields = sent.keys() & {*_CONSEQUENCES, *_COUNTS}
        self._taken.update((field, repr(sent[field])) for field in fields)

    def learn(self, failure: Failure, sent: Body) -> bool:
        """Whether the request is worth sending again, with a change."""
        for field, count in _remedies(failure.complaint, sent):
            if field not in self._fixed and (field, repr(sent[field])) not in self._taken:
                with self._lock:
                    if field not in self._changes or (count or 0) < (self._changes[field] or 0):
                        self._changes = {**self._changes, field: count}
                        progress.say(f"changing {field} after {failure.account}")
                return True
        return False


def _acting_on(body: Body, changes: Changes) -> Changes:
    return {
        field: count
        for field, count in changes.items()
        if field in body and (count is None or body[field] > count)
    }


def _remedies(complaint: str, sent: Body) -> Iterator[tuple[str, int | None]]:
    for field in _CONSEQUENCES:
        wordings = [rf"(?:{_BEFORE})\W+{field}\b", rf"\b{field}\W+{_AFTER}"]
        wordings += filter(None, [_OWN_WORDINGS.get(field)])
        if field in sent and re.search("|".join(wordings), complaint, re.IGNORECASE):
            yield field, None
    if "logprobs" in complaint.lower() and (field := next(filter(sent.get, _COUNTS), "")):
        named = map(int, re.findall(r"(?<![\w.-])\d{1,2}\b", complaint))
        count = max((each for each in named if 1 < each < sent[field]), default=_USUAL_COUNT)
        if count < sent[field]:
            yield field, count
