"""What may befall a run from outside: a signal, a full disk or memory, a store that goes away."""

import errno
import os
import signal
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from recbench.cache.sessions import session
from recbench.core.errors import InputError, RunError
from recbench.store.workspace import Workspace

# SQLite, safetensors and PyTorch give no errno, only words.
_NO_SPACE = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    *("database or disk is full", "disk I/O error", "file write failed", "iostream error"),
    "No usable temporary directory",
)
# NumPy and PyTorch have no class for a size that cannot be had.
_NO_MEMORY = (
    *("array is too big", "DefaultCPUAllocator"),
    *("size calculation overflowed", "Overflow when unpacking long"),
)
_LONGEST_CAUSE = 400


class StoreFault(Exception):
    """A call to MLflow has failed. No `RunError`, since it is no fault of a model or a trial."""


class _Explained(RunError):
    """Says already what is kept."""


@contextmanager
def at_work(workspace: Workspace) -> Iterator[None]:
    """Around all that trains or logs."""
    with _sigterm_unwinds(), explained(workspace):
        workspace.create()
        with session(workspace.stages):
            yield


@contextmanager
def explained(workspace: Workspace, kept: str = "All that has finished is kept.") -> Iterator[None]:
    """Only at the outside: a search would take a `RunError` for a bad trial, and go on."""
    try:
        yield
    except (InputError, _Explained):
        raise
    except Exception as error:
        if words := want_of_space(error):
            raise _Explained(
                f"The disk of {workspace.root} seems to be full ({words}). {kept} Free some space "
                "(`recbench cache` shows what can go), and run the same command again."
            ) from None
        if isinstance(error, StoreFault):
            raise _Explained(
                f"The MLflow store {workspace.store_name} has failed or gone away "
                f"({cause_of(error)}). {kept} Once it is back, run the same command again."
            ) from None
        if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
            raise _Explained(
                f"Memory ran out ({cause_of(error)}). {kept} Lower the options that set sizes, "
                "such as history.length or a model's width, or use less data."
            ) from None
        raise


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """A place that the user has named, which may lie on another disk than the workspace."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}.") from None
    except Exception as error:
        if words := want_of_space(error):
            raise InputError(f"Cannot write to {path}: {words}.") from None
        raise


def want_of_space(error: BaseException) -> str | None:
    for each in causes(error):
        is_a_writer = isinstance(each, OSError | RuntimeError | sqlite3.Error)
        if is_a_writer or type(each).__name__ == "SafetensorError":
            for words in _NO_SPACE:
                if words in str(each):
                    return words
    return None


def cause_of(error: BaseException) -> str:
    """The innermost error's first line, since each layer wraps it in more."""
    *_, first = causes(error)
    return (str(first).strip().partition("\n")[0] or type(first).__name__)[:_LONGEST_CAUSE]


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def _sigterm_unwinds() -> Iterator[None]:
    """A script still ends on SIGTERM, but only once its runs are marked as killed."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL):
        yield
        return
    received = []

    def unwind(*_: object) -> NoReturn:
        received.append(True)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)
