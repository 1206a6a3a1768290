"""Which commands are at work in a workspace, and which stages each of them needs.

A session holds a lock, which the system frees when its process dies.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from recbench.core.variables import holding

_current: ContextVar[Path | None] = ContextVar("session", default=None)


@contextmanager
def session(stages: Path) -> Iterator[None]:
    """No stage that is asked for inside the block is pruned before its end."""
    folder = _folder(stages)
    with _sessions_lock(folder):
        lock = FileLock(path := folder / f"{secrets.token_hex(8)}.lock")
        lock.acquire()
    try:
        with holding(_current, path):
            yield
    finally:
        lock.release()
        with suppress(OSError), _sessions_lock(folder):
            _remove(path)


def current_session() -> str:
    path = _current.get()
    assert path, "needs a session"
    return path.stem


def claim(stages: Path, stage: Path) -> None:
    """Call this before looking whether the stage exists."""
    if (path := _current.get()) and path.parent == _folder(stages):
        with _sessions_lock(path.parent), path.with_suffix(".stages").open("ab") as claims:
            claims.write(f"{stage.name}\n".encode())


@contextmanager
def live_sessions(stages: Path) -> Iterator[dict[str, set[str]]]:
    """The folder names that each has claimed. Inside the block none begins, ends or claims."""
    folder, live = _folder(stages), {}
    with _sessions_lock(folder):
        for path in folder.glob("*.lock"):
            if is_held(path):
                claims = path.with_suffix(".stages")
                live[path.stem] = set(claims.read_text("utf-8").split() if claims.exists() else ())
            else:
                _remove(path)
        yield live


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def _folder(stages: Path) -> Path:
    return stages.with_name("sessions")


def _sessions_lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def _remove(path: Path) -> None:
    path.with_suffix(".stages").unlink(missing_ok=True)
    path.unlink(missing_ok=True)
