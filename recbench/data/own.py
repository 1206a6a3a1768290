"""A user's own files: one table, or ready training, validation and test files."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import pandas as pd
from pandas.api.types import union_categoricals

from recbench.core.errors import InputError
from recbench.core.registry import register
from recbench.data.files import FileDataset
from recbench.data.table import Interactions
from recbench.readers.cells import Source
from recbench.readers.events import Events
from recbench.readers.formats.files import File, find

_TABLE = r"\.(csv|tsv|txt|dat|data|json|jsonl|ndjson|parquet|pq)"
_TITLES = re.compile(
    rf"(items?|movies|titles|books|products|meta|meta_.*){_TABLE}|metadata\.[ct]sv|.*\.item"
)
_USUAL = re.compile(rf"(ratings?|interactions|reviews|events){_TABLE}|.*\.inter")
_ANY = re.compile(rf"(?!readme|licen[cs]e).*({_TABLE}|\.inter)")
_PART_WORDS = {
    "train": "train|training",
    "valid": "valid|validation|validate|val|dev",
    "test": "test|testing",
}
_PARTS = {part: re.compile(rf"(.*[-_.])?({words})[-_.].*") for part, words in _PART_WORDS.items()}


@register("dataset", "file")
class OwnFiles(FileDataset):
    """Your own file of interactions, or a folder with train, valid and test files."""

    def positions(self, file_name: str) -> Mapping[str, int | Literal[False]]:
        return {}

    def load(self) -> Interactions:
        if self.options.path is None and "path" not in self.frames:
            raise InputError("Name your file of interactions with --data.")
        ready = self._ready_parts()
        data = self._load_ready(ready) if ready else super().load()
        read = {account.source for account in self.accounts}
        tables = self._named(self._files, _ANY)
        if unread := [str(file) for file in tables if str(file) not in read]:
            data.notes.append(f"These files were not read: {', '.join(unread[:5])}.")
        return data

    @cached_property
    def _tables(self) -> list[File]:
        """The topmost files that may hold the interactions, so that `old/train.csv` stays out."""
        tables = [f for f in self._named(self._files, _ANY) if not _TITLES.fullmatch(f.name)]
        likely = [f for f in tables if any(p.fullmatch(f.name) for p in (_USUAL, *_PARTS.values()))]
        return _topmost(likely or tables)

    def _load_ready(self, ready: dict[str, File]) -> Interactions:
        title_file = self._title_source()
        parts = {part: self._read_events(file, title_file is None) for part, file in ready.items()}
        tables = [events.table.assign(part=part) for part, events in parts.items()]
        if len({tuple(table) for table in tables}) > 1:
            columns = "; ".join(f"{a.source} has {', '.join(a.columns)}" for a in self.accounts)
            raise InputError(f"The ready files must have the same columns: {columns}.")
        ids = {
            name: union_categoricals([t[name] for t in tables]) for name in ("user_id", "item_id")
        }
        joined = pd.concat([table.drop(columns=list(ids)) for table in tables], ignore_index=True)
        titles = {item: title for each in parts.values() for item, title in each.titles.items()}
        return self._with_titles(Events(joined.assign(**ids), titles, self.accounts[0]), title_file)

    def _ready_parts(self) -> dict[str, File]:
        tables = self._tables if len(self._files) > 1 else []
        found = {}
        for part, pattern in _PARTS.items():
            own = self._named(tables, pattern)
            if len({file.name for file in own}) > 1:
                raise InputError(f"Both {own[0]} and {own[-1]} could be the {part} rows. Keep one.")
            if file := find(own, [each.name for each in own]):
                found[part] = file
        if found and (lacking := {"train", "test"} - set(found)):
            raise InputError(
                f"{self.options.path} has a {next(iter(found))} file, but no {min(lacking)} file. "
                "Add one, or name a single file to have it split."
            )
        return found

    def _interaction_source(self) -> Source:
        if "path" in self.frames:
            return self.frames["path"]
        if len(self._files) == 1:
            return self._files[0]
        if ready := self._ready_parts():
            return ready["train"]
        names = sorted({file.name for file in self._tables})
        if len(names) == 1 and (found := find(self._tables, names)):
            return found
        listed = ", ".join(names[:8]) or "no table"
        raise InputError(f"{self.options.path} holds {listed}. Name the file of interactions.")

    def _usual_title_file(self) -> File | None:
        main = self._interaction_source()
        if isinstance(main, File) and main.name.endswith(".inter"):
            return self.find(re.sub(r"(\.(train|valid|test))?\.inter$", ".item", main.name))
        return find(self._files, self._title_names(self._files)) if len(self._files) > 1 else None

    def _title_names(self, files: Sequence[File]) -> Sequence[str]:
        names = sorted({file.name for file in _topmost(self._named(files, _TITLES))})
        if len(names) > 1:
            raise InputError(f"The titles could be in {' or '.join(names)}. Name one with --items.")
        return names

    @staticmethod
    def _named(files: Sequence[File], pattern: re.Pattern[str]) -> list[File]:
        return [file for file in files if pattern.fullmatch(file.name)]


def _topmost(files: list[File]) -> list[File]:
    depth = min((file.folder.count("/") for file in files), default=0)
    return [file for file in files if file.folder.count("/") == depth]
