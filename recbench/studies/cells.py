"""One cell: checking it, whether it is finished, running it once, and gathering it."""

import os
import socket
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from recbench.backbones.response_cache import kept_apart, names_apart, take_in
from recbench.cache.code import changed_modules
from recbench.core import progress
from recbench.core.digests import digest
from recbench.core.errors import InputError, RecbenchError, RunError, account
from recbench.core.registry import Registry
from recbench.results.audit import AuditResult
from recbench.results.study import MODULES, NAME_A_SERVER, CellModules, PlannedStage
from recbench.store.faults import explained
from recbench.store.journal import JOURNAL, Journal
from recbench.store.outages import waiting
from recbench.store.publishing import replace_file
from recbench.store.recorder import log_stored
from recbench.store.server import logged_files
from recbench.store.workspace import Workspace
from recbench.studies.grid import Cell
from recbench.studies.machines import foreign_device, left_to_shards
from recbench.studies.work import prepare

_PASSING = {"error", "time-out"}


@dataclass(frozen=True)
class Checked(Cell):
    """A cell in whose data, leak and backbone no fault of the user's has been found."""

    key: str
    """Stands for all that shapes the cell's results. It names their folder and MLflow pair."""
    stages: Sequence[PlannedStage] = ()
    notes: Sequence[str] = ()
    """What a person should hear before any training."""
    error: str | None = None
    """Why it has failed already, such as by a crash of its leak's plugin."""
    refusal: str | None = None
    """Why this machine may not run it. It counts only if the cell is not finished."""


def check(cell: Cell, workspace: Workspace, registry: Registry) -> Checked:
    from recbench.experiment.elsewhere import elsewhere

    if cell.settings.endpoint.model and not cell.settings.endpoint.url:
        fault = f"{cell.settings.endpoint.model} needs a server. {NAME_A_SERVER}"
        return Checked(
            cell.label, cell.settings, digest(cell.settings), (), [f"Warning: {fault}"], fault
        )
    try:
        with elsewhere(foreign := foreign_device(cell)):
            work = prepare(cell.settings, workspace, registry)
            with progress.showing(False):
                stages = work.stages()
    except InputError as error:
        raise InputError(f"In the cell {cell.label}: {error}") from None
    except (Exception, SystemExit) as error:
        return Checked(cell.label, cell.settings, digest(cell.settings), error=explain(error))
    refusal = left_to_shards(cell.pin) if foreign and cell.pin else None
    return Checked(cell.label, cell.settings, work.key, stages, work.notes, refusal=refusal)


def run(cell: Checked, workspace: Workspace, registry: Registry) -> Path | str:
    """The folder of the cell's results, or what went wrong."""
    try:
        with progress.about(cell.label), explained(workspace), waiting():
            progress.say(f"started on {socket.gethostname()}, process {os.getpid()}")
            work = prepare(cell.settings, workspace, registry)
            if work.key != cell.key:
                raise RunError(
                    "Its code, data or device is not what it was when the sweep began. Run the "
                    "sweep again, on workers that are alike."
                )
            # Another study may hold this cell too, and a lost worker may have finished it.
            with _lock(cell.key, workspace), kept_apart(cell.key if workspace.is_shard else None):
                if not (folder := _gather(cell, workspace)):
                    folder, modules = work.run()
                    replace_file(folder / MODULES, CellModules(modules=modules))
                return folder
    except (Exception, SystemExit) as error:
        return explain(error)


def gathered(cell: Checked, workspace: Workspace) -> Path | None:
    """Like `finished`, and the cell is then in MLflow too, unless this is a shard."""
    if not finished(cell, workspace):
        # Its lock may be held for hours.
        return None
    with _lock(cell.key, workspace):
        return _gather(cell, workspace)


def _gather(cell: Checked, workspace: Workspace) -> Path | None:
    folder = finished(cell, workspace)
    if folder and not workspace.is_shard:
        result = cell.read(folder)
        if not logged_files(workspace, result.run_ids):
            log_stored(workspace, cell.key, folder, result)
    return folder


def gather_replies(workspace: Workspace) -> None:
    """Those of every cell that no shard is running, since an outdated cell's are paid for too."""
    for key in names_apart(workspace.replies):
        with suppress(Timeout), _lock(key, workspace).acquire(blocking=False):
            take_in(workspace.replies, key)


def finished(cell: Checked, workspace: Workspace) -> Path | None:
    """The cell's folder, if all its files are there and its code is the same."""
    if not (folder := next(workspace.results.glob(f"{cell.key}-*"), None)):
        return None
    try:
        result, modules = cell.read(folder), CellModules.read(folder / MODULES).modules
        files = Journal.read(folder / JOURNAL).files
    except InputError:
        return None
    # An audit goes on without the replies that a server failed to give.
    probes = result.results if isinstance(result, AuditResult) else []
    if changed_modules(modules) or any(_PASSING & each.failures.keys() for each in probes):
        return None
    return folder if all((folder / file).exists() for file in files) else None


def _lock(key: str, workspace: Workspace) -> FileLock:
    folder = workspace.stages.with_name("cells")
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f"{key}.lock")


def explain(error: BaseException) -> str:
    """In a line. An error that recbench did not foresee also prints its traceback."""
    if not isinstance(error, RecbenchError):
        progress.say("".join(traceback.format_exception(error)))
    return account(error)
