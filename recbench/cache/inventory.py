"""What a workspace's cache holds, and removing from it what no live run needs."""

import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recbench.cache.sessions import is_held, live_sessions

REPLIES = "replies"
_STAGE = re.compile(r"[0-9a-f]{32}(\.partial)?")
_REMOVED = ".removed-"


@dataclass(frozen=True)
class Entry:
    name: str
    """A stage's name, or `replies`."""
    path: Path
    bytes: int
    last_used: float
    """Unix seconds. For replies, when the last one was stored."""
    finished: bool
    in_use: bool = False


def list_entries(stages: Path) -> list[Entry]:
    if not (found := list(_find(stages))):
        return []
    with live_sessions(stages) as live:
        return [replace(entry, in_use=_is_in_use(entry, stages, live)) for entry in found]


def prune(stages: Path, entries: Iterable[Entry]) -> list[Entry]:
    """Returns those that were removed. Each goes by one rename, so none is ever seen in part."""
    removed = []
    for entry in entries:
        with live_sessions(stages) as live:
            if _is_in_use(entry, stages, live) or not entry.path.exists():
                continue
            entry.path.rename(entry.path.with_name(_REMOVED + secrets.token_hex(8)))
            for suffix in (".lock", ".modules"):
                entry.path.with_suffix(suffix).unlink(missing_ok=True)
        removed.append(entry)
    # Also what an interrupted pruning left.
    for path in [*stages.glob(f"*/{_REMOVED}*"), *stages.with_name(REPLIES).glob(f"{_REMOVED}*")]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
    return removed


def _find(stages: Path) -> Iterator[Entry]:
    folders = (path for path in stages.glob("*/*") if _STAGE.fullmatch(path.name))
    for path in [*sorted(folders), *stages.with_name(REPLIES).glob("*.sqlite")]:
        # A live run may rename it meanwhile.
        with suppress(FileNotFoundError):
            files = [file.stat() for file in (path, *path.rglob("*")) if file.is_file()]
            size, is_whole = sum(file.st_size for file in files), path.suffix != ".partial"
            yield Entry(path.parent.name, path, size, path.stat().st_mtime, is_whole)


def _is_in_use(entry: Entry, stages: Path, live: dict[str, set[str]]) -> bool:
    if entry.path.parent == stages.with_name(REPLIES):
        return bool(live)
    lock = entry.path.with_suffix(".lock")
    is_claimed = any(entry.path.stem in claims for claims in live.values())
    return is_claimed or (lock.exists() and is_held(lock))
