"""Answers that a model has given, each stored as it arrives."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from recbench.core.digests import digest
from recbench.core.errors import PassingFault
from recbench.core.variables import holding

FORMAT = 1
_INSERT = "INSERT OR IGNORE INTO answers VALUES (?, ?)"
_LOCK_SECONDS = 60

_apart: ContextVar[str | None] = ContextVar("answers_apart", default=None)


def kept_apart(name: str | None) -> AbstractContextManager[None]:
    """New answers go to a file of this name, since SQLite is not safe for several machines.

    The caller holds a lock on the name. The common file is only read.
    """
    return holding(_apart, name)


def names_apart(folder: Path) -> list[str]:
    ending = f"-v{FORMAT}.sqlite"
    files = (file for file in sorted(folder.glob(f"*{ending}")) if file != _file(folder))
    return [file.name.removesuffix(ending) for file in files]


def take_in(folder: Path, name: str) -> None:
    """Move the answers that were `kept_apart` to the common file."""
    if (own := _file(folder, name)).is_file():
        with _database(own) as source, _database(_file(folder)) as common:
            rows = source.execute("SELECT key, answer FROM answers")
            common.executemany(_INSERT, rows)
        own.unlink()


class ResponseCache:
    """One model's answers. Any number of threads and processes may share the folder."""

    def __init__(self, folder: Path, identity: Any) -> None:
        self._file, self._common = _file(folder, _apart.get()), _file(folder)
        self._identity = digest(identity)

    def key(self, *question: Any) -> str:
        return digest([self._identity, question])

    def find(self, keys: Iterable[str]) -> dict[str, Any]:
        keys = list(keys)
        has_other = self._file != self._common and self._common.is_file()
        earlier = _find(self._common, keys, only_reads=True) if has_other else {}
        return earlier | _find(self._file, keys)

    def store(self, answers: Mapping[str, Any]) -> None:
        """As JSON. An array comes back as a list, and a dataclass as a list of its fields."""
        rows = [(key, json.dumps(answer, default=_listed)) for key, answer in answers.items()]
        with _database(self._file) as database:
            database.executemany(_INSERT, rows)

    def forget(self, keys: Iterable[str]) -> None:
        with _database(self._file) as database:
            database.executemany("DELETE FROM answers WHERE key = ?", ([key] for key in keys))


def _file(folder: Path, name: str | None = None) -> Path:
    return folder / f"{name or 'replies'}-v{FORMAT}.sqlite"


def _find(file: Path, keys: Iterable[str], only_reads: bool = False) -> dict[str, Any]:
    query = "SELECT key, answer FROM answers WHERE key = ?"
    with _database(file, only_reads) as database:
        rows = [row for key in keys for row in database.execute(query, [key])]
        return {key: json.loads(answer) for key, answer in rows}


@contextmanager
def _database(file: Path, only_reads: bool = False) -> Iterator[sqlite3.Connection]:
    name = f"{file.absolute().as_uri()}?mode={'ro' if only_reads else 'rwc'}"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(name, _LOCK_SECONDS, uri=True)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)"
            )
            yield database
    except (OSError, sqlite3.Error, json.JSONDecodeError) as error:
        raise PassingFault(
            f"Cannot use the stored replies in {file}: {error}. If that file is damaged, delete "
            "it; every request is then asked again."
        ) from None


def _listed(value: Any) -> list[Any]:
    return list(vars(value).values() if is_dataclass(value) else value)
