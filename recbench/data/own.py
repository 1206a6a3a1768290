"""A user's own files: one table, or ready training, validation and test files."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

import pandas as pd

from recbench.core.errors import InputError
from recbench.core.registry import register
from recbench.data.files import FileDataset
from recbench.data.table import Interactions
from recbench.readers.events import joined, numbered_alike
from recbench.readers.formats.files import File, find
from recbench.readers.side import Titles

# These count only where there is no other table.
_RARE = re.compile(r".*\.(xlsx|xls|ods|rating)")
_TABLE = r"\.(csv|tsv|txt|dat|data|json|jsonl|ndjson|parquet|pq|xlsx|xls|ods|rating)"
_TITLES = re.compile(
    rf"(items?|movies|titles|(bx-)?books|products|meta|meta_.*){_TABLE}|metadata\.[ct]sv|.*\.item"
    r"|id2name.*\.json"
)
_USUAL = re.compile(rf"((bx-book-)?ratings?|interactions|reviews|events){_TABLE}|.*\.inter")
_SEQUENCES = re.compile(r".*\.inter\.json|sequential_data\.txt|user_sequence\.txt")
_NETFLIX = re.compile(r"(combined_data|mv)_\d+\.txt")
_ANY = re.compile(rf"(?!readme|licen[cs]e).*({_TABLE}|\.inter)")
_NEGATIVES = re.compile(r".*\.negative")
_PARTS = {
    "train": re.compile(r"(.*[-_.])?(train|training)[-_.].*"),
    "valid": re.compile(r"(.*[-_.])?(valid|validation|validate|val|dev)[-_.].*"),
    "test": re.compile(r"(.*[-_.])?(test|testing)[-_.].*"),
}


@register("dataset", "file")
class OwnFiles(FileDataset):
    """Your own file of interactions, or a folder with train, valid and test files."""

    def positions(self, file_name: str) -> Mapping[str, int | Literal[False]]:
        """NCF's files have the usual order."""
        return super().positions(file_name) if file_name.endswith(".rating") else {}

    def load(self) -> Interactions:
        if self.options.path is None and "path" not in self.frames:
            raise InputError("Name your file of interactions with --data.")
        data = super().load()
        read = {account.source for account in self.accounts}
        tables = _named(self._files, _ANY) + _named(self._files, _NEGATIVES)
        if unread := [str(file) for file in tables if str(file) not in read]:
            data.notes.append(f"These files were not read: {', '.join(unread[:5])}.")
        return data

    @cached_property
    def _tables(self) -> list[File]:
        """The topmost files that may hold the interactions, so that `old/train.csv` stays out."""
        tables = [f for f in _named(self._files, _ANY) if not _TITLES.fullmatch(f.name)]
        tables = _common(tables) or tables
        likely = [f for f in tables if any(p.fullmatch(f.name) for p in (_USUAL, *_PARTS.values()))]
        # Beside folders of parts, a file of another kind only describes them.
        kinds = {PurePosixPath(f.name).suffix for own in _by_folder(tables).values() for f in own}
        alike = [file for file in tables if PurePosixPath(file.name).suffix in kinds]
        published = _named(tables, _SEQUENCES) or _named(tables, _NETFLIX)
        return _topmost(likely or published or alike or tables)

    def _read_interactions(self, with_titles: bool) -> tuple[pd.DataFrame, Titles]:
        ready = self._ready_parts()
        if len(files := list(ready.values()) or self._netflix_files()) < 2:
            return super()._read_interactions(with_titles)
        read = [self._read_events(file, with_titles) for file in files]
        tables = numbered_alike(read)
        if ready:
            tables = [table.assign(part=part) for table, part in zip(tables, ready, strict=True)]
        if len({frozenset(table) for table in tables}) > 1:
            columns = "; ".join(f"{a.source} has {', '.join(a.columns)}" for a in self.accounts)
            raise InputError(f"The ready files must have the same columns: {columns}.")
        return joined(tables), {item: title for own in read for item, title in own.titles.items()}

    def _netflix_files(self) -> list[File]:
        """Its ratings come in several files. Of a packed and an unpacked copy, one will do."""
        return list({file.name: file for file in _named(self._tables, _NETFLIX)}.values())

    def _ready_parts(self) -> dict[str, File]:
        tables = self._tables if len(self._files) > 1 else []
        by_name = {
            part: own for part, pattern in _PARTS.items() if (own := _named(tables, pattern))
        }
        found, by_folder = {}, _by_folder(tables)
        for part, own in (by_folder if len(by_name) < len(by_folder) else by_name).items():
            if len({file.name for file in own}) > 1:
                both = f"Both {own[0]} and {own[-1]} could be the {part} rows."
                raise InputError(f"{both} Keep one, or join them if each has some of the rows.")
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
        if netflix := self._netflix_files():
            return netflix[0]
        names = sorted({file.name for file in self._tables})
        if len(names) == 1 and (found := find(self._tables, names)):
            return found
        listed = ", ".join(names[:8]) or "no table"
        raise InputError(f"{self.options.path} holds {listed}. Name the file of interactions.")

    def _usual_title_file(self) -> File | None:
        main = self._interaction_source()
        name = main.name if isinstance(main, File) else ""
        if atomic := re.fullmatch(r"(.*?)(\.(train|valid|test))?\.inter(\.json)?", name):
            return self.find(f"{atomic[1]}.item", f"{atomic[1]}.item.json")
        if len(self._files) < 2:
            return None
        if _NETFLIX.fullmatch(name):
            return find(self._files, ["movie_titles.csv", "movie_titles.txt"])
        files = self._files if _RARE.fullmatch(name) else _common(self._files)
        return find(files, self._title_names(files))

    def _title_names(self, files: Sequence[File]) -> Sequence[str]:
        names = sorted({file.name for file in _topmost(_named(files, _TITLES))})
        if len(names) > 1:
            raise InputError(f"The titles could be in {' or '.join(names)}. Name one with --items.")
        return names


def _named(files: Sequence[File], pattern: re.Pattern[str]) -> list[File]:
    return [file for file in files if pattern.fullmatch(file.name)]


def _common(files: Sequence[File]) -> list[File]:
    return [file for file in files if not _RARE.fullmatch(file.name)]


def _by_folder(files: Sequence[File]) -> dict[str, list[File]]:
    """The files of folders such as `train/` and `test/`, if both are there."""
    folders = {file: PurePosixPath(file.folder).name.lower() + "." for file in files}
    found = {
        part: [f for f in files if name.fullmatch(folders[f])] for part, name in _PARTS.items()
    }
    has_both = found["train"] and found["test"] and set(found["train"]).isdisjoint(found["test"])
    return {part: own for part, own in found.items() if own and has_both}


def _topmost(files: list[File]) -> list[File]:
    depth = min((file.folder.count("/") for file in files), default=0)
    return [file for file in files if file.folder.count("/") == depth]
