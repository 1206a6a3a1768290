"""Building each stage once, and publishing it whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from recbench.cache.code import Code, Modules, changed_modules
from recbench.cache.sessions import claim, is_held
from recbench.core import imports, progress
from recbench.core.digests import digest, file_digest
from recbench.core.rehearsal import replaceable
from recbench.core.timing import timed
from recbench.core.variables import holding

FORMAT = 2
CHECKPOINT = "checkpoint.pt"
_MANIFEST = "stage.json"
# How many earlier stages of a name are searched for one that a new stage replaces.
_COMPARED = 50

Make = Callable[[Path], Mapping[str, Any] | None]


@dataclass(frozen=True)
class Stage:
    """A finished stage: its files lie in `folder`, and `facts` is what its function returned."""

    name: str
    key: str
    folder: Path
    facts: Mapping[str, Any]
    reused: bool
    modules: Modules = field(default_factory=dict)
    """The user's modules that only running it revealed. `changed_modules` checks them."""


class NotCached(Exception):
    """From a cache that may not build. Its argument is the stage's key."""


@dataclass
class _Job:
    make: Make
    code: Code
    inputs: str
    owner: "_Job | None"
    """The stage in which it is nested, unless it is shared."""
    inherited: dict[str, str] = field(default_factory=dict)
    """The modules of the stages nested in it, and of the checkpoint that it resumes."""
    record: Path = Path()

    def note_modules(self) -> dict[str, str]:
        """They are written down at once, since a checkpoint is worth only as much as its code."""
        owners = self.owner.note_modules() if self.owner else {}
        if modules := owners | self.code.modules() | self.inherited:
            self.record.write_text(json.dumps(modules), encoding="utf-8")
        return modules

    def on_load(self, asker: str, file: str) -> None:
        if self.code.is_news(asker, file):
            self.note_modules()


_building: ContextVar[_Job | None] = ContextVar("building", default=None)


def folder_in_the_making() -> Path | None:
    """Of the innermost stage that is being built. Work deep within it keeps checkpoints there."""
    job = _building.get()
    return job.record.with_suffix(".partial") if job else None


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
    _said: set[str] = field(default_factory=set)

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
        those import. The user's modules that are loaded in other ways are recorded, and checked on
        reuse. `make` writes files into the folder, and may return JSON-like facts. After an
        interruption it gets the folder back with only the checkpoint in it.
        """
        with timed(name) as timing:
            own, outer = Code([make, *code]), _building.get()
            scope = [self.shared_inputs, None if shared else self.owner]
            # A script's stage may read whatever the class that asks for it can.
            values = outer.code.values if outer and own.is_users else []
            inputs_key = digest([FORMAT, name, scope, inputs, values])
            job = _Job(make, own, inputs_key, None if shared else outer)
            if own.unseen and own.unseen not in self._said:
                self._said.add(own.unseen)
                progress.say(f"{own.unseen}, so its results are never reused")
            stage = self._find_or_make(name, digest([job.inputs, own.digest]), job)
            timing.cached += stage.reused
            timing.built += not stage.reused
        if outer and stage.modules:
            outer.inherited |= stage.modules
            outer.note_modules()
        self.used.append(stage)
        return stage

    @replaceable
    def _find_or_make(self, name: str, key: str, job: _Job) -> Stage:
        folder, reused = self.root / name / key[:32], True
        if self.may_build:
            claim(self.root, folder)
            # Pruning goes by this time.
            with suppress(OSError):
                os.utime(folder)
        if (manifest := _verified(folder, key)) is None:
            if not self.may_build:
                raise NotCached(key)
            # The system frees a lock when its process dies, so only a live run is waited for.
            if is_held(lock := folder.with_suffix(".lock")):
                progress.say(f"waiting for another run, which is building the stage '{name}'")
            with FileLock(lock):
                # NFS remembers that a folder was missing, until its parent is opened.
                os.scandir(folder.parent).close()
                if (manifest := _verified(folder, key)) is None:
                    manifest, reused = _make_and_publish(folder, key, job), False
        modules = manifest["modules"]
        if reused and (changed := changed_modules(modules)):
            # The outdated stage stays: a live run may be reading it, and the edit may be undone.
            return self._find_or_make(name, digest([key, changed]), job)
        # Later stages hold this key, so it must differ whenever the files may.
        whole_key = digest([key, modules]) if modules else key
        return Stage(name, whole_key, folder, manifest["facts"], reused, modules)


def _make_and_publish(folder: Path, key: str, job: _Job) -> dict[str, Any]:
    if folder.exists():
        progress.say(f"The cached stage {folder} is damaged, so it is built again.", always=True)
        shutil.rmtree(folder)
    elif not job.code.unseen and (changes := _changes(folder.parent, job)):
        named = ", ".join(changes[:3]) + (" and more" if changes[3:] else "")
        progress.say(f"the stage '{folder.parent.name}' is built again, for changes to {named}")
    work, job.record = folder.with_suffix(".partial"), folder.with_suffix(".modules")
    job.inherited = _resume(work, job.record)
    # As they will be read back, so that a first run and a cached one get the same.
    facts = json.loads(json.dumps(_run(job, work) or {}))
    modules = job.note_modules()
    for checkpoint in _checkpoints(work):
        checkpoint.unlink()
    job.record.unlink(missing_ok=True)
    written = filter(Path.is_file, sorted(work.rglob("*")))
    files = {path.relative_to(work).as_posix(): file_digest(path) for path in written}
    manifest = {"format": FORMAT, "key": key, "files": files, "facts": facts}
    manifest |= {"inputs": job.inputs, "code": job.code.parts, "modules": modules}
    manifest["checksum"] = digest(manifest)
    (work / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
    work.rename(folder)
    return manifest


def _resume(work: Path, record: Path) -> dict[str, str]:
    """Empty a folder but for a checkpoint of today's code. Returns the modules behind that."""
    work.mkdir(exist_ok=True)
    modules = _read(record) if record.exists() else {}
    is_current = modules is not None and not changed_modules(modules)
    kept = _checkpoints(work) if is_current else []
    for leftover in work.iterdir():
        if leftover.is_dir():
            shutil.rmtree(leftover)
        elif leftover not in kept:
            leftover.unlink()
    if modules and kept:
        return modules
    record.unlink(missing_ok=True)
    return {}


def _checkpoints(work: Path) -> list[Path]:
    """Further ones add a process's number to the name. A plugin's checkpoint.pth is a result."""
    return [*work.glob(CHECKPOINT), *work.glob(f"{CHECKPOINT}.[0-9]*")]


def _run(job: _Job, work: Path) -> Mapping[str, Any] | None:
    imports.listeners.append(job.on_load)
    try:
        with holding(_building, job):
            job.note_modules()
            return job.make(work)
    finally:
        imports.listeners.remove(job.on_load)
        job.code.forgive_own_changes()


def _changes(stages: Path, job: _Job) -> list[str]:
    """How the code differs from that of the last stage that had the same inputs."""
    with suppress(OSError, KeyError, TypeError, AttributeError):
        manifests = sorted(stages.glob(f"*/{_MANIFEST}"), key=os.path.getmtime, reverse=True)
        for earlier in map(_read, manifests[:_COMPARED]):
            if earlier and earlier.get("inputs") == job.inputs:
                parts = dict(job.code.parts.items() - earlier["code"].items())
                modules = changed_modules(earlier["modules"])
                return sorted({*parts, *(Path(each.partition(":")[2]).name for each in modules)})
    return []


def _verified(folder: Path, key: str) -> dict[str, Any] | None:
    """The stage's manifest, or None if the stage is missing or damaged."""
    manifest = _read(folder / _MANIFEST) or {}
    if manifest.pop("checksum", None) == digest(manifest) and manifest["key"] == key:
        with suppress(OSError):
            if all(file_digest(folder / f) == known for f, known in manifest["files"].items()):
                return manifest
    return None


def _read(file: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_text(encoding="utf-8")))
    return None
