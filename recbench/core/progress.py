"""Telling a person what is happening, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from recbench.core.variables import holding

_LOG_LINE_SECONDS = 20

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)
_subject: ContextVar[str] = ContextVar("progress_subject", default="")
_bars: ContextVar[Progress | None] = ContextVar("progress_bars", default=None)


def showing(shown: bool) -> AbstractContextManager[None]:
    return holding(_shown, shown)


def about(subject: str) -> AbstractContextManager[None]:
    """Put `subject` before every message given inside the block."""
    return holding(_subject, named(f"{subject}: "))


def named(message: str) -> str:
    """With the subjects that `about` has set."""
    return _subject.get() + message


def say(*messages: str, always: bool = False) -> None:
    """Each on a line. With `always`, also where progress is not shown."""
    for message in messages:
        _console(always).print(named(message), style="dim", soft_wrap=True)


@contextmanager
def bar(label: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """A bar with the time left; in a log file, an occasional line. Yields `advance(count)`.

    One within another stands beneath it, and leaves no line when it is done.
    """
    console, started, outer = _console(), monotonic(), _bars.get()
    name, left = TextColumn("{task.description}", markup=False), TextColumn("left")
    columns = name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(compact=True), left
    bars = outer or Progress(*columns, console=console, transient=True, refresh_per_second=2)
    with ExitStack() as stack:
        if outer is None:
            _bars.set(bars)
            # Not by a token, since a generator's bar may end in another context.
            stack.callback(_bars.set, None)
        if console.is_terminal:
            if outer is None:
                stack.enter_context(bars)
            task = bars.add_task(named(label), total=total, completed=done)
            stack.callback(bars.remove_task, task)
            yield lambda count: bars.advance(task, count)
        else:
            yield _log_lines(label, total, done) if total else lambda count: None
    if outer is None:
        say(f"{label}, done in {clock(monotonic() - started)}")


def _log_lines(label: str, total: int, done_before: int) -> Callable[[int], None]:
    started = last_line = monotonic()
    done = done_before

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        if count and (now := monotonic()) - last_line >= _LOG_LINE_SECONDS:
            left = (now - started) / (done - done_before) * (total - done)
            say(f"{label}, {done / total:.0%}, {clock(left)} left")
            last_line = now

    return advance


def _console(always: bool = False) -> Console:
    is_quiet = not (always or _shown.get())
    return Console(stderr=True, quiet=is_quiet, markup=False, highlight=False, emoji=False)


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02d}"
