"""The folder that holds the MLflow store, the stage cache and the results."""

import errno
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from recbench.core.errors import InputError
from recbench.store.address import Server, sqlite_uri


@dataclass(frozen=True)
class Workspace:
    root: Path
    server: Server | None = None
    """Takes the runs in place of the workspace's own database."""

    @classmethod
    def at(cls, folder: str | Path | None) -> "Workspace":
        named = folder or os.environ.get("RECBENCH_WORKSPACE") or "."
        own, server = cls(Path(named).expanduser().resolve()), Server.from_environment()
        return own if server and server.file == own.database.resolve() else cls(own.root, server)

    @property
    def stages(self) -> Path:
        return self.root / ".recbench" / "stages"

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

    @property
    def tracking_uri(self) -> str:
        return (self.server and self.server.whole) or self.store_name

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
