"""The faults that recbench explains in a sentence, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rapidfuzz import fuzz, process


class RecbenchError(Exception):
    """A fault whose message names the cause and the cure."""


class InputError(RecbenchError):
    """A name, option or file that the user gave is wrong."""


class MissingCapability(InputError):
    """A language model cannot do what it was asked."""


class RunError(RecbenchError):
    """The input was accepted, but the run cannot give a trustworthy number."""


class PassingFault(RunError):
    """A fault of the machine or of a server, which says nothing about the settings."""


@contextmanager
def blaming(culprit: str, kind: type[RecbenchError] = RunError) -> Iterator[None]:
    """Start the message of any such error with a sentence that says whose it is."""
    try:
        yield
    except kind as error:
        raise type(error)(f"{culprit} {error}") from None


def account(error: BaseException) -> str:
    """In a line. An error that recbench did not foresee also shows its type."""
    return str(error) if isinstance(error, RecbenchError) else f"{type(error).__name__}: {error}"


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    choices = sorted(known)
    nearest = process.extractOne(name.lower(), choices, scorer=fuzz.WRatio, score_cutoff=60)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {what} '{name}'.{hint} Known: {', '.join(choices) or 'none'}.")
