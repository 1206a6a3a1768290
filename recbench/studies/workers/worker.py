"""What happens on a Dask worker around each task."""

import io
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from recbench.cache.code import code_digest
from recbench.core import progress
from recbench.core.errors import InputError
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Registry, plugin_folders
from recbench.store.workspace import Workspace
from recbench.studies.grid import Cell

Job = Callable[[Any, Workspace, Registry], Any]

# Seeds, thread counts and the working folder belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Site:
    """Where a sweep was started, and so what a worker must have in common with that place."""

    workspace: Workspace
    plugins: list[Path]
    folder: Path
    """Relative paths start here."""
    host: str
    code: str
    mark: Path
    """A file in the workspace that exists only while this sweep runs."""

    @property
    def topic(self) -> str:
        return self.mark.name

    def submit(self, client: Any, task: Job, target: Any, **placement: Any) -> Any:
        """The future of `task(target, workspace, registry)` on one of the client's workers."""
        return client.submit(_perform, self, task, target, pure=False, **placement)


@contextmanager
def open_site(workspace: Workspace, plugins: list[Path]) -> Iterator[Site]:
    # A cluster's workers do not have this environment.
    folders = plugin_folders(plugins)
    with NamedTemporaryFile(dir=workspace.stages.parent, prefix="sweep-") as mark:
        here = Path.cwd(), socket.gethostname(), own_code()
        yield Site(workspace, folders, *here, Path(mark.name))


def own_code() -> str:
    from recbench.audits.running import run_audit
    from recbench.experiment.run import run_experiment

    return code_digest([run_experiment, run_audit])


def _perform(site: Site, task: Job, target: Any) -> Any:
    """Run `task(target, ...)` as if on the driver, which gets all that it prints."""
    from distributed import get_worker

    worker = get_worker()
    relay = _Lines(lambda line: worker.log_event(site.topic, line))
    with _ONE_AT_A_TIME, quiet_libraries():
        if fault := unfit(site):
            raise InputError(f"The worker {worker.address} {fault}")
        folder = site.folder if site.folder.is_dir() else Path.cwd()
        with chdir(folder), redirect_stdout(relay), redirect_stderr(relay), progress.showing(True):
            return task(target, site.workspace, Registry(site.plugins))


def unfit(site: Site) -> str | None:
    """Why this process cannot work for the sweep."""
    if not site.mark.exists():
        return (
            f"does not see the workspace {site.workspace.root}. Name a --workspace that all "
            "machines have under the same path."
        )
    if site.workspace.uses_sqlite and socket.gethostname() != site.host:
        return (
            "is on another machine, and SQLite is not safe over a network. Start an MLflow "
            "server, and name it in MLFLOW_TRACKING_URI."
        )
    if own_code() != site.code:
        return (
            "runs another version of recbench, Python or a library. Install the same everywhere, "
            "and restart the workers."
        )
    return None


def arithmetic(cell: Cell, *_: object) -> str:
    from recbench.training.devices import choose_device

    return choose_device(cell.settings.device, cell.settings.threads).arithmetic


class _Lines(io.TextIOBase):
    """A stream that hands on each whole line."""

    encoding = "utf-8"

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send, self._rest = send, ""

    def write(self, text: str) -> int:
        *lines, self._rest = (self._rest + text).replace("\r", "\n").split("\n")
        for line in filter(None, lines):
            self._send(line)
        return len(text)
