"""The MLflow runs that one command opens, and sees closed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recbench.store.connection import impatient
from recbench.store.faults import explained
from recbench.store.server import LONGEST_TEXT, Store
from recbench.store.workspace import Workspace

# About half a minute, in which a server can restart.
_RETRIES, _SECONDS = 4, 120


class Recording:  # SHIM: use store.recorder
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store = workspace, Store(workspace)
        self._open: list[str] = []

    def open(self, name: str, tags: dict[str, str]) -> str:
        self._open.append(self.store.create_run(name, tags))
        return self._open[-1]

    def close(self, run_id: str, status: str) -> None:
        self.store.client.set_terminated(run_id, status)
        self._open = [other for other in self._open if other != run_id]

    @contextmanager
    def logging(self, folder: Path) -> Iterator[None]:
        """Around the logging of the finished result in `folder`. Its runs are then finished."""
        kept = f"The result is safe in {folder}, but is not logged."
        with explained(self.workspace, kept), impatient(_RETRIES, _SECONDS):
            yield
            for run_id in self._open:
                self.close(run_id, "FINISHED")

    def abandon(self, error: BaseException) -> None:
        """What the store cannot take now, the next command marks as killed."""
        has_failed = isinstance(error, Exception)
        with suppress(Exception), impatient():
            for run_id in self._open:
                if has_failed:
                    self.store.client.set_tag(run_id, "error", str(error)[:LONGEST_TEXT])
                self.close(run_id, "FAILED" if has_failed else "KILLED")


@contextmanager
def recording(workspace: Workspace) -> Iterator[Recording]:
    """Runs that are still open after an error or an interruption are marked failed or killed."""
    runs = Recording(workspace)
    try:
        yield runs
    except BaseException as error:
        runs.abandon(error)
        raise
