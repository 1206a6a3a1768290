"""Building each stage once, and publishing it whole or not at all."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recbench import progress
from recbench.errors import RunError
from recbench.stages.code import code_digest
from recbench.stages.digests import digest, file_digest

FORMAT = 1
CHECKPOINT = "checkpoint.pt"
_MANIFEST = "stage.json"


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
        make: Callable[[Path], Mapping[str, Any] | None],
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
        scope = [self.shared_inputs, None if shared else self.owner]
        key = digest([FORMAT, name, scope, inputs, code_digest([make, *code])])
        folder = self.root / name / key[:32]
        reused = True
        if not folder.is_dir():
            if not self.may_build:
                raise NotCached(key)
            with _locked(folder.with_suffix(".lock"), name):
                if not folder.is_dir():
                    _make_and_publish(folder, key, make)
                    reused = False
        stage = Stage(name, key, folder, _verified_facts(folder, key), reused)
        self.used.append(stage)
        return stage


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


def _make_and_publish(
    folder: Path, key: str, make: Callable[[Path], Mapping[str, Any] | None]
) -> None:
    work = folder.with_suffix(".partial")
    work.mkdir(exist_ok=True)
    for leftover in work.iterdir():
        if leftover.is_dir():
            shutil.rmtree(leftover)
        elif leftover.name != CHECKPOINT:
            leftover.unlink()
    facts = make(work) or {}
    (work / CHECKPOINT).unlink(missing_ok=True)
    files = {
        path.relative_to(work).as_posix(): file_digest(path)
        for path in sorted(work.rglob("*"))
        if path.is_file()
    }
    manifest = {"format": FORMAT, "key": key, "files": files, "facts": facts}
    (work / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
    work.rename(folder)


def _verified_facts(folder: Path, key: str) -> Mapping[str, Any]:
    try:
        manifest = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
        facts: Mapping[str, Any] = manifest["facts"]
        files = manifest["files"].items()
        if manifest["key"] == key and all(file_digest(folder / f) == known for f, known in files):
            return facts
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise RunError(f"The cached stage {folder} is damaged. Delete that folder to build it again.")
