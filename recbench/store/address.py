"""Reading MLFLOW_TRACKING_URI."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from recbench.core.errors import InputError

WEB, _SQL = ("http", "https"), ("postgresql", "mysql", "mssql")
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Server:
    """A store other than the workspace's own: an MLflow server, or a database."""

    url: str
    """Without the login, so that no link or message can show it."""
    login: tuple[str, str] | None = field(default=None, repr=False)
    whole: str | None = field(default=None, repr=False)
    """A database server's address, which must keep its login."""
    file: Path | None = None
    """An SQLite database."""
    refusal: str | None = None
    """Why it cannot take runs. Commands that log none need not care."""

    @classmethod
    def from_environment(cls) -> "Server | None":
        if not (uri := os.environ.get("MLFLOW_TRACKING_URI", "").strip()):
            return None
        name = unquote(uri.removeprefix(_SQLITE).partition("?")[0])
        if uri.startswith(_SQLITE) and name not in ("", ":memory:"):
            file = Path(name).expanduser().resolve()
            return cls(sqlite_uri(file), file=file)
        scheme = uri.partition("://")[0].lower()
        if scheme in WEB or scheme.partition("+")[0] in _SQL:
            return cls._on_a_host(uri)
        refusal = (
            "MLFLOW_TRACKING_URI must be an http(s) server or a database, such as "
            "sqlite:///runs.db; MLflow has retired stores that are folders. Correct it, or unset "
            "it to keep the runs in the workspace."
        )
        return cls("", refusal=refusal)

    @classmethod
    def _on_a_host(cls, uri: str) -> "Server":
        try:
            parts = urlsplit(uri)
            has_host = parts.hostname or parts.scheme not in WEB
            is_sound = has_host and parts.port != 0 and "@" not in "".join(parts[2:])
            # SQLAlchemy ends a password at its first @, and its errors show the rest as the host.
            is_sound = is_sound and (parts.scheme in WEB or "@" not in (parts.password or ""))
        except ValueError:
            is_sound = False
        if not is_sound:
            raise InputError(
                "MLFLOW_TRACKING_URI is no address like http://HOST:PORT. Special characters in a "
                "password must be percent-encoded; a server's may go in MLFLOW_TRACKING_PASSWORD."
            )
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        if parts.scheme not in WEB:
            return cls(url, whole=uri)
        if parts.username is None:
            return cls(url)
        return cls(url, (unquote(parts.username), unquote(parts.password or "")))


def sqlite_uri(file: Path) -> str:
    # The URI is read as a URL, in which these two would not stand for themselves.
    return _SQLITE + file.as_posix().replace("%", "%25").replace("?", "%3F")
