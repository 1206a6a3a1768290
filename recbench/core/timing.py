"""Where a run's time goes. A part's own time leaves out the parts that are nested in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import perf_counter

from recbench.core.variables import holding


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
        self.parts: dict[str, Timing] = {}
        self._open = self._other = Timing("other")
        self._since = perf_counter()

    def switch_to(self, part: Timing) -> Timing:
        """Returns the part that was open until now."""
        before, now = self._open, perf_counter()
        before.seconds += now - self._since
        self._open, self._since = part, now
        return before

    def read(self) -> list[Timing]:
        self.switch_to(self._open)
        parts = [*self.parts.values(), self._other]
        return [replace(part, seconds=round(part.seconds, 3)) for part in parts]


_running: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    """The one that is running, or a new one."""
    with holding(_running, watch := _running.get() or Stopwatch()):
        yield watch


@contextmanager
def timed(name: str) -> Iterator[Timing]:
    with stopwatch() as watch:
        outer = watch.switch_to(part := watch.parts.setdefault(name, Timing(name)))
        try:
            yield part
        finally:
            watch.switch_to(outer)
