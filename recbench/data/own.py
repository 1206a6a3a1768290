"""A user's own files: one table, or ready training, validation and test files."""

import re
from collections.abc import Sequence
from functools import cached_property

import pandas as pd
from pandas.api.types import union_categoricals

from recbench.core.errors import InputError
from recbench.core.registry import register
from recbench.data.files import FileDataset
from recbench.data.table import Interactions
from recbench.readers.formats.files import File, find
from recbench.readers.side import Titles

_IDS = ["user_id", "item_id"]
_TABLE = r"\.(csv|tsv|txt|dat|data|json|jsonl|ndjson|parquet|pq)"
_TITLES = re.compile(
    rf"(items?|movies|titles|books|products|meta|meta_.*){_TABLE}|metadata\.[ct]sv|.*\.item"
)
_USUAL = re.compile(rf"(ratings?|interactions|reviews|events){_TABLE}|.*\.inter")
_ANY = re.compile(rf"(?!readme|licen[cs]e).*({_TABLE}|\.inter)")
_PARTS = {
    "train": re.compile(r"(.*[-_.])?(train|training)[-_.].*"),
    "valid": re.compile(r"(.*[-_.])?(valid|validation|validate|val|dev)[-_.].*"),
    "test": re.compile(r"(.*[-_.])?(test|testing)[-_.].*"),
}


@register("dataset", "file")
class OwnFiles(FileDataset):
    """Your own file of interactions, or a folder with train, valid and test files."""

    def positions(self, file_name: str) -> dict[str, int]:
        return {}

    def load(self) -> Interactions:
        if self.options.path is None and "path" not in self.frames:
            raise InputError("Name your file of interactions with --data.")
        data = super().load()
        read = {account.source for account in self.accounts}
        tables = _named(self._files, _ANY)
        if unread := [str(file) for file in tables if str(file) not in read]:
            data.notes.append(f"These files were not read: {', '.join(unread[:5])}.")
        return data

    @cached_property
    def _tables(self) -> list[File]:
        """The topmost files that may hold the interactions, so that `old/train.csv` stays out."""
        tables = [f for f in _named(self._files, _ANY) if not _TITLES.fullmatch(f.name)]
        likely = [f for f in tables if any(p.fullmatch(f.name) for p in (_USUAL, *_PARTS.values()))]
        return _topmost(likely or tables)

    def _read_interactions(self, with_titles: bool) -> tuple[pd.DataFrame, Titles]:
        if not (ready := self._ready_parts()):
            return super()._read_interactions(with_titles)
        parts = {part: self._read_events(file, with_titles) for part, file in ready.items()}
        tables = [events.table.assign(part=part) for part, events in parts.items()]
        if len({tuple(table) for table in tables}) > 1:
            columns = "; ".join(f"{a.source} has {', '.join(a.columns)}" for a in self.accounts)
            raise InputError(f"The ready files must have the same columns: {columns}.")
        ids = {name: union_categoricals([table[name] for table in tables]) for name in _IDS}
        joined = pd.concat([table.drop(columns=_IDS) for table in tables], ignore_index=True)
        titles = {item: title for each in parts.values() for item, title in each.titles.items()}
        return joined.assign(**ids), titles

    def _ready_parts(self) -> dict[str, File]:
        tables = self._tables if len(self._files) > 1 else []
        found = {}
        for part, pattern in _PARTS.items():
            own = _named(tables, pattern)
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

    def _interaction_file(self) -> File:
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
        names = sorted({file.name for file in _topmost(_named(files, _TITLES))})
        if len(names) > 1:
            raise InputError(f"The titles could be in {' or '.join(names)}. Name one with --items.")
        return names


def _named(files: Sequence[File], pattern: re.Pattern[str]) -> list[File]:
    return [file for file in files if pattern.fullmatch(file.name)]


def _topmost(files: list[File]) -> list[File]:
    depth = min((file.folder.count("/") for file in files), default=0)
    return [file for file in files if file.folder.count("/") == depth]
