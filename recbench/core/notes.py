"""Saying each note once in a terminal: before a run, or below its table."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from recbench.core.progress import say

WARNING = "Warning"
"""It opens a note that puts the figures in doubt. Only such a note is said twice."""
_URGENT = re.compile(rf"^{WARNING}|^Device: |, so .+ (is|are) unused\.$")

_said: ContextVar[set[str] | None] = ContextVar("notes_said", default=None)


@contextmanager
def table_follows() -> Iterator[None]:
    """For a command, whose output ends with its notes."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


def foretell(*notes: str) -> None:
    """Before the wait. If a table follows, only those that may be a reason to start afresh."""
    if (said := _said.get()) is not None:
        notes = tuple(note for note in notes if _URGENT.search(note))
        said.update(notes)
    say(*notes)


def unsaid(notes: Iterable[str]) -> list[str]:
    """Those that belong below the table."""
    said = _said.get() or ()
    return [note for note in dict.fromkeys(notes) if note not in said or note.startswith(WARNING)]
