"""Answers that a model has given, each stored as it arrives."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from recbench.core.digests import digest
from recbench.core.errors import PassingFault

FORMAT = 1
_LOCK_SECONDS = 60


class ResponseCache:
    """One model's answers. Any number of threads and processes may share the folder."""

    def __init__(self, folder: Path, identity: Any) -> None:
        self._file, self._identity = folder / f"replies-v{FORMAT}.sqlite", digest(identity)

    def key(self, *question: Any) -> str:
        return digest([self._identity, question])

    def find(self, keys: Iterable[str]) -> dict[str, Any]:
        query = "SELECT key, answer FROM answers WHERE key = ?"
        with self._database() as database:
            rows = [row for key in keys for row in database.execute(query, [key])]
            return {key: json.loads(answer) for key, answer in rows}

    def store(self, answers: Mapping[str, Any]) -> None:
        """As JSON. An array comes back as a list, and a dataclass as a list of its fields."""
        rows = [(key, json.dumps(answer, default=_listed)) for key, answer in answers.items()]
        with self._database() as database:
            database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?)", rows)

    def forget(self, keys: Iterable[str]) -> None:
        with self._database() as database:
            database.executemany("DELETE FROM answers WHERE key = ?", ([key] for key in keys))

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file, _LOCK_SECONDS)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)"
                )
                yield database
        except (OSError, sqlite3.Error, json.JSONDecodeError) as error:
            raise PassingFault(
                f"Cannot use the stored replies in {self._file}: {error}. If that file is "
                "damaged, delete it; every request is then asked again."
            ) from None


def _listed(value: Any) -> list[Any]:
    return list(vars(value).values() if is_dataclass(value) else value)
