"""Where a run's time goes. A part's own time leaves out the parts that are nested in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import perf_counter

_OTHER = "other"


@dataclass
class Timing:
    stage: str
    seconds: float = 0.0
    built: int = 0
    cached: int = 0
    """How many stages of this name were built, and how many were found in the cache."""


class Stopwatch:
    """Every moment is charged to one part: the innermost that is open."""

    def __init__(self) -> None:
        self._parts: dict[str, Timing] = {}
        self._open, self._since = [Timing(_OTHER)], perf_counter()

    @contextmanager
    def part(self, name: str) -> Iterator[Timing]:
        self._charge()
        self._open.append(self._parts.setdefault(name, Timing(name)))
        try:
            yield self._open[-1]
        finally:
            self._charge()
            self._open.pop()

    def read(self) -> list[Timing]:
        self._charge()
        parts = [*self._parts.values(), self._open[0]]
        return [replace(part, seconds=round(part.seconds, 3)) for part in parts]

    def _charge(self) -> None:
        now = perf_counter()
        self._open[-1].seconds += now - self._since
        self._since = now


_running: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    """The one that is running, or a new one."""
    token = _running.set(watch := _running.get() or Stopwatch())
    try:
        yield watch
    finally:
        _running.reset(token)


@contextmanager
def timed(name: str) -> Iterator[Timing]:
    with stopwatch() as watch, watch.part(name) as timing:
        yield timing
