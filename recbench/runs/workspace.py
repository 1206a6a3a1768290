"""The folder that holds the MLflow store, the stage cache and the results."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from recbench.errors import InputError


@dataclass(frozen=True)
class Server:
    """An MLflow server. The login is kept apart, so that no link or message can show it."""

    url: str
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> "Server | None":
        uri = os.environ.get("MLFLOW_TRACKING_URI", "")
        if not uri.lower().startswith(("http://", "https://")):
            return None
        try:
            parts = urlsplit(uri)
            is_sound = parts.hostname and parts.port != 0 and "@" not in "".join(parts[2:])
        except ValueError:
            is_sound = False
        if not is_sound:
            raise InputError(
                "MLFLOW_TRACKING_URI is no address like http://HOST:PORT. A password with special "
                "characters belongs in MLFLOW_TRACKING_PASSWORD."
            )
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        if parts.username is None:
            return cls(url)
        return cls(url, (unquote(parts.username), unquote(parts.password or "")))


@dataclass(frozen=True)
class Workspace:
    root: Path
    server: Server | None = None
    """Takes the runs in place of the workspace's own database."""

    @classmethod
    def at(cls, folder: str | Path | None) -> "Workspace":
        named = folder or os.environ.get("RECBENCH_WORKSPACE") or "."
        return cls(Path(named).expanduser().resolve(), Server.from_environment())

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
        return self.server.url if self.server else self.database_uri

    @property
    def database_uri(self) -> str:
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
