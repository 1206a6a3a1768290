"""Building each stage once, and publishing it whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recbench.cache.code import code_digest
from recbench.cache.sessions import claim
from recbench.core import progress
from recbench.core.digests import digest, file_digest
from recbench.core.timing import timed

FORMAT = 1
CHECKPOINT = "checkpoint.pt"
_MANIFEST = "stage.json"

Make = Callable[[Path], Mapping[str, Any] | None]


@dataclass(frozen=True)
class Stage:
    """A finished stage: its files lie in `folder`, and `facts` is what its function returned."""

    name: str
    key: str
    folder: Path
    facts: Mapping[str, Any]
    reused: bool


class NotCached(Exception):
    """From a cache that may not build. Its argument is the stage's key."""


@dataclass
class StageCache:
    root: Path
    shared_inputs: Mapping[str, Any] = field(default_factory=dict)
    """Part of every key made through this cache: the data's key, the seed, the device."""
    used: list[Stage] = field(default_factory=list)
    """Every stage asked for, in the order in which they finished."""
    owner: str | None = None
    """Stands for one model in one arm, with its code, options, rows and backbone."""
    may_build: bool = True

    def build(
        self,
        name: str,
        make: Make,
        *,
        inputs: Mapping[str, Any] | None = None,
        shared: bool = False,
        code: Iterable[Any] = (),
    ) -> Stage:
        """Return the stage for these inputs, calling `make(folder)` only if none is stored.

        A stage belongs to the model and arm that ask, so a forgotten input cannot carry answers
        from one arm to the other. A `shared` one serves all who ask with the same `inputs`, which
        must then hold all that `make` reads.

        The key also covers the module of `make`, the modules of the classes in `code`, and whatever
        those import. `make` writes files into the folder, and may return JSON-like facts. After an
        interruption it gets the folder back with only the checkpoint in it.
        """
        with timed(name) as timing:
            scope = [self.shared_inputs, None if shared else self.owner]
            key = digest([FORMAT, name, scope, inputs, code_digest([make, *code])])
            stage = self._find_or_make(name, key, make)
            timing.cached += stage.reused
            timing.built += not stage.reused
        self.used.append(stage)
        return stage

    def _find_or_make(self, name: str, key: str, make: Make) -> Stage:
        folder, reused = self.root / name / key[:32], True
        if self.may_build:
            claim(self.root, folder)
            # Pruning goes by this time.
            with suppress(OSError):
                os.utime(folder)
        if (facts := _verified_facts(folder, key)) is None:
            if not self.may_build:
                raise NotCached(key)
            with _locked(folder.with_suffix(".lock"), name):
                if (facts := _verified_facts(folder, key)) is None:
                    facts, reused = _make_and_publish(folder, key, make), False
        return Stage(name, key, folder, facts, reused)


@contextmanager
def _locked(path: Path, name: str) -> Iterator[None]:
    """The system frees this lock when its process dies, so only a live run is waited for."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.say(f"waiting for another run, which is building the stage '{name}'")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _make_and_publish(folder: Path, key: str, make: Make) -> Mapping[str, Any]:
    if folder.exists():
        with progress.showing(True):
            progress.say(f"The cached stage {folder} is damaged, so it is built again.")
        shutil.rmtree(folder)
    work = folder.with_suffix(".partial")
    work.mkdir(exist_ok=True)
    for leftover in work.iterdir():
        if leftover.is_dir():
            shutil.rmtree(leftover)
        elif leftover.name != CHECKPOINT:
            leftover.unlink()
    # As they will be read back, so that a first run and a cached one get the same.
    facts: Mapping[str, Any] = json.loads(json.dumps(make(work) or {}))
    (work / CHECKPOINT).unlink(missing_ok=True)
    files = {
        path.relative_to(work).as_posix(): file_digest(path)
        for path in sorted(work.rglob("*"))
        if path.is_file()
    }
    manifest = {"format": FORMAT, "key": key, "files": files, "facts": facts}
    manifest["checksum"] = digest(manifest)
    (work / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
    work.rename(folder)
    return facts


def _verified_facts(folder: Path, key: str) -> Mapping[str, Any] | None:
    """None if the stage is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = dict(json.loads((folder / _MANIFEST).read_text(encoding="utf-8")))
        if manifest.pop("checksum") == digest(manifest) and manifest["key"] == key:
            facts: Mapping[str, Any] = manifest["facts"]
            if all(file_digest(folder / f) == known for f, known in manifest["files"].items()):
                return facts
    return None
