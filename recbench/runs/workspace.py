"""The folder that holds the MLflow store, the stage cache and the results."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from recbench.errors import InputError


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: str | Path | None) -> "Workspace":
        named = folder or os.environ.get("RECBENCH_WORKSPACE") or "."
        return cls(Path(named).expanduser().resolve())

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
    def database(self) -> Path:
        return self.mlruns / "mlflow.db"

    @property
    def tracking_uri(self) -> str:
        # The URI is read as a URL, in which these two would not stand for themselves.
        path = self.database.as_posix().replace("%", "%25").replace("?", "%3F")
        return f"sqlite:///{path}"

    def create(self) -> None:
        """Find out before any training that all results can be written."""
        for folder in (self.stages, self.results, self.mlruns):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise InputError(
                    f"Cannot write to {folder}: {error.strerror}. Name another --workspace."
                ) from None
