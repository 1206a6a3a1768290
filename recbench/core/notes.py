"""Notes: the words by which code knows some of them, and saying each once in a terminal."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from recbench.core.progress import say
from recbench.core.variables import holding

# Stored results hold these words, so they must stay as they are. The rest of a note may change.
WARNING = "Warning"
"""It opens a note that puts the figures in doubt. Only such a note is said twice."""
DEVICE = "Device:"
SENT = "Rows of your data"
"""It opens the one note that is said even where progress is not shown."""
UNUSED = ", so {} unused."
LEFT_OUT = "Left out"
NO_TIMES = "The data has no times"
SEARCHED = "{} searched with {} beams"
"""A model's name, and the width that its search really had."""
ALTERED_DATA = ("not the whole ", "not the published ", "not the publisher's ")
"""A data set's plugin says one of these about rows that differ from the publisher's."""
DOUBTS = (WARNING, "cannot know", "does not know", "not the ", "validation rows", "Rolling")
"""A page never folds a note away that has one of these."""

_URGENT = re.compile(f"^{WARNING}|^{DEVICE}|{UNUSED.format('.+ (is|are)')}$")

_said: ContextVar[set[str] | None] = ContextVar("notes_said", default=None)


@contextmanager
def table_follows() -> Iterator[None]:
    """For a command, whose output ends with its notes."""
    with holding(_said, set()):
        yield


def foretell(*notes: str) -> None:
    """Before the wait. If a table follows, only those that may be a reason to start afresh."""
    if (said := _said.get()) is not None:
        notes = tuple(note for note in notes if _URGENT.search(note))
        said.update(notes)
    for note in notes:
        say(note, always=note.startswith(f"{WARNING}: {SENT}"))


def unsaid(notes: Iterable[str]) -> list[str]:
    """Those that belong below the table."""
    said = _said.get() or ()
    return [note for note in dict.fromkeys(notes) if note not in said or note.startswith(WARNING)]
