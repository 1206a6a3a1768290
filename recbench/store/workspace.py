"""The folder that holds the MLflow store, the stage cache and the results."""

import errno
import json
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from recbench.core.errors import InputError
from recbench.results.labels import Labels
from recbench.store.address import WEB, Server, sqlite_uri
from recbench.store.publishing import replace_file

EXPERIMENT = "recbench"
_ID, _PLACE, _PLACE_FORMAT = ".id", ".place", 1


@dataclass(frozen=True)
class Workspace:
    root: Path
    server: Server | None = None
    """Takes the runs in place of the workspace's own database."""
    is_shard: bool = False
    """Other machines are at work in it, so this process leaves MLflow and shared SQLite alone."""
    labels: Labels = field(default_factory=Labels, compare=False)
    """For the runs that this command logs."""

    @classmethod
    def at(cls, folder: str | Path | None, labels: Labels | None = None) -> "Workspace":
        named = folder or os.environ.get("RECBENCH_WORKSPACE") or "."
        own, server = cls(Path(named).expanduser().resolve()), Server.from_environment()
        is_own = server and server.file == own.database.resolve()
        return cls(own.root, None if is_own else server, labels=labels or Labels())

    @property
    def experiment(self) -> str:
        return self.labels.experiment or EXPERIMENT

    @property
    def stages(self) -> Path:
        return self.root / ".recbench" / "stages"

    @property
    def replies(self) -> Path:
        return self.root / ".recbench" / "replies"

    @property
    def throughput(self) -> Path:
        return self.root / ".recbench" / "throughput.json"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def mlruns(self) -> Path:
        return self.root / "mlruns"

    @property
    def uses_sqlite(self) -> bool:
        return self.server is None or self.server.file is not None

    @property
    def web_server(self) -> str | None:
        """The address of the MLflow server that takes the runs, if one does."""
        url = self.store_name
        return url if url.startswith(WEB) else None

    @property
    def database(self) -> Path:
        return (self.server and self.server.file) or self.mlruns / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        """They lie beside an SQLite database, so that the two move together."""
        database = self.database
        if database.parts[-2:] == ("mlruns", "mlflow.db"):
            return database.with_name("artifacts")
        return database.with_name(f"{database.stem}-artifacts")

    @property
    def database_uri(self) -> str:
        return sqlite_uri(self.database)

    @property
    def store_name(self) -> str:
        """The tracking URI as it may be shown."""
        return self.server.url if self.server else self.database_uri

    def create(self) -> None:
        """Find out before any training that all results can be written."""
        for folder in (self.stages, self.results, self.mlruns):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise InputError(
                    f"Cannot write to {folder}: {error.strerror}. Name another --workspace."
                ) from None

    def identity(self) -> str:
        """The name by which it knows its own runs in a store that others may share.

        It outlasts a move. A copy gets a new one, except in the database that was copied with it.
        """
        folder = self.mlruns
        # Workspaces that share a server may lie at the same path on different machines.
        if not _stored_id(folder):
            replace_file(folder / _ID, secrets.token_hex(8).encode())
        place, copy = None, ""
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads((folder / _PLACE).read_bytes())
            place, copy = Path(stored["path"]), str(stored["copy"])
        if place != folder:
            if place and _stored_id(place) == _stored_id(folder) and not place.samefile(folder):
                copy = f"-{secrets.token_hex(4)}"
            known = {"format": _PLACE_FORMAT, "path": str(folder), "copy": copy}
            replace_file(folder / _PLACE, json.dumps(known).encode())
        return _stored_id(folder) + (copy if self.server else "")


def _stored_id(folder: Path) -> str:
    with suppress(OSError):
        return (folder / _ID).read_text(encoding="utf-8")
    return ""
