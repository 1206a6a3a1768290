"""A data set that is read from files: the publisher's, or a user's own."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import pandas as pd

from recbench.core.errors import InputError
from recbench.data.downloads import Download, cache_folder
from recbench.data.listings import FileKind, Listing, interaction_listing, item_listing
from recbench.data.table import Dataset, Interactions
from recbench.readers.cells import Source
from recbench.readers.events import Events, read_events, with_plain_ids, without_unrated
from recbench.readers.formats.files import File, files_at, find
from recbench.readers.formats.ragged import UserLines
from recbench.readers.formats.table import Account
from recbench.readers.formats.text import read_lines
from recbench.readers.options import ReadingOptions
from recbench.readers.side import Titles, read_side_table, read_titles
from recbench.readers.windows import events_of


class FileDataset(Dataset):
    """Name the publisher's files, and the reader does the rest. Each list is by preference."""

    interaction_files: Sequence[str] = ()
    """The names that the file of interactions may have."""
    title_files: Sequence[str] = ()
    """The names that the file of titles may have."""
    licence: ClassVar[str] = ""
    """Shown before anything is fetched."""
    citation: ClassVar[str] = ""
    """What its makers ask users to cite."""

    class Options(ReadingOptions):
        path: str | None = None
        """--data: a folder, an archive, or the file of interactions."""
        items: str | None = None
        """--items: a file of titles."""

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.frames: dict[str, pd.DataFrame] = {}
        """DataFrames that stand in for the options `path` and `items`."""
        self.accounts: list[Account] = []
        self._event_sources: list[tuple[Source, Account]] = []
        self._places_read = pd.RangeIndex(0)
        """Each event's place among all that was read."""

    @classmethod
    def recognises(cls, names: set[str]) -> bool:
        """Whether files with these lower-case names are this data set."""
        return not names.isdisjoint(name.lower() for name in cls.interaction_files)

    def downloads(self) -> Sequence[Download]:
        """What `recbench data NAME` fetches."""
        return ()

    def home(self) -> Path:
        """Where the files are when no path is named."""
        return cache_folder() / self.name

    def is_at_home(self) -> bool:
        """Whether nothing is left to fetch. Files that were put there by hand may be unpacked."""
        wanted = filter(None, (self.interaction_files, self.title_files))
        return self.home().is_dir() and all(find(files_at(self.home()), names) for names in wanted)

    def positions(self, file_name: str) -> Mapping[str, int | Literal[False]]:
        """Where columns stand in a file with no header, counted from 1. False: it has none."""
        return {"user": 1, "item": 2, "rating": 3, "time": 4}

    def load(self) -> Interactions:
        file = self._title_source()
        table, titles = self._read_interactions(with_titles=file is None)
        source = self._event_sources[0][1].source
        notes: list[str] = []
        table, titles = with_plain_ids(table, titles, source)
        if is_listed := "row" in table:
            table, notes = events_of(table, self.options.row, source)
        table, about_ratings = without_unrated(table, self.options.unrated)
        self._places_read = table.index
        if file is not None:
            titles, account = self._read_titles(file, table)
            self.accounts.append(account)
        data = Interactions(table, titles, notes=notes + about_ratings)
        data.is_ordered = is_listed
        if file is not None and not data.titles:
            raise InputError(
                f"{account.source} has a title for none of the rated items. Its ids look like "
                f"{next(iter(titles))!r}, and theirs like {table['item_id'].iloc[0]!r}. To do "
                "without titles, set dataset.columns.title=false."
            )
        if self.title_files and not data.titles and self.options.columns.title is not False:
            names = " or ".join(dict.fromkeys(self.title_files))
            data.notes.append(f"The titles are missing: there is no {names}. Name it with --items.")
        return data

    def lines(self, events: pd.DataFrame) -> list[str]:
        """The files are read again, so that other runs need not hold each event's line number."""
        found: dict[int, str] = {}
        # A plugin may have added events, which have no line.
        first, wanted = 0, pd.Series(self._places_read).reindex(events.index, fill_value=-1)
        for source, account in self._event_sources:
            if not isinstance(source, File) or account.unit != "line" or UserLines.wrote(account):
                return super().lines(events)
            read = read_events(source, self._settled_options(), self.positions(source.name), False)
            places = wanted[wanted.between(first, first + len(read.lines) - 1)].to_numpy()
            numbers = read.lines[places - first].tolist()
            texts, _ = read_lines(source, self.options.encoding, only=set(numbers))
            found |= {at: texts.get(number, "") for at, number in zip(places, numbers, strict=True)}
            first += len(read.lines)
        lines = [found.get(place, "") for place in wanted]
        # A plugin may have dropped or reordered events, and a row may span several lines.
        for line, user, item in zip(lines, events["user_id"], events["item_id"], strict=True):
            if user not in line or item not in line:
                raise InputError(
                    f"The raw template needs a line for each rating, and {self.name} has none that "
                    f"spells out user {user} and item {item}. Use another leak.template."
                )
        return lines

    def listing(self, kind: FileKind, data: Interactions) -> Listing | None:
        """With the file's own separator and order, and also the items that nobody has rated."""
        if kind == "interactions" and self.accounts:
            return interaction_listing(data.events, self.accounts[0].separator or ",")
        if kind == "items" and (source := self._title_source()) is not None:
            titles, account = self._read_titles(source, data.events)
            return item_listing(titles, account.separator or ",")
        return super().listing(kind, data)

    def find(self, *names: str) -> File | None:
        """The first of these files that lies with the interactions, packed or not."""
        main = self._interaction_source()
        if not isinstance(main, File):
            return None
        around = self._files
        if len(around) == 1 and main.member is None:
            around = [File(path) for path in sorted(main.path.parent.iterdir()) if path.is_file()]
        in_its_folder = [file for file in around if file.folder == main.folder]
        return find(in_its_folder, names) or find(around, names)

    def read(self, *names: str, **columns: str | int) -> pd.DataFrame | None:
        """Columns of the first of these files as text, each by its names or its position.

        The index is the line number. A column that has a name may be absent, and an empty cell is
        NaN. None if there is no such file.
        """
        if (file := self.find(*names)) is None:
            return None
        table, account = read_side_table(file, columns, self.options)
        self.accounts.append(account)
        return table

    def read_lines(self, *names: str) -> list[str]:
        """The lines of the first of these files; none if there is no such file."""
        if (file := self.find(*names)) is None:
            return []
        lines, account = read_lines(file, self.options.encoding)
        self.accounts.append(account)
        return list(lines.values())

    @cached_property
    def _files(self) -> list[File]:
        if self.options.path is not None:
            return files_at(self.options.path)
        return files_at(self.home()) if self.home().is_dir() else []

    def _interaction_source(self) -> Source:
        return self.frames["path"] if "path" in self.frames else self._interaction_file()

    def _interaction_file(self) -> File:
        if found := find(self._files, self.interaction_files):
            return found
        is_file = self.options.path and Path(self.options.path).expanduser().is_file()
        if is_file and len(self._files) == 1:
            return self._files[0]
        wanted = " or ".join(self.interaction_files[:4])
        if self.options.path:
            raise InputError(f"{self.options.path} has no {wanted}, the ratings of {self.name}.")
        raise InputError(
            f"The data set {self.name} is not in {self.home()}. Fetch it with `recbench data "
            f"{self.name}`, or name your copy with --data."
        )

    def _title_source(self) -> Source | None:
        if "items" in self.frames:
            return self.frames["items"]
        if self.options.items is None:
            return None if self.options.columns.title is False else self._usual_title_file()
        files = files_at(self.options.items)
        if found := files[0] if len(files) == 1 else find(files, self._title_names(files)):
            return found
        raise InputError(f"Cannot tell which file of {self.options.items} has the titles. Name it.")

    def _usual_title_file(self) -> File | None:
        return self.find(*self.title_files)

    def _title_names(self, files: Sequence[File]) -> Sequence[str]:
        return self.title_files

    def _read_titles(self, source: Source, events: pd.DataFrame) -> tuple[Titles, Account]:
        column = self._event_sources[0][1].columns["item"] if self._event_sources else ""
        return read_titles(source, self.options, events["item_id"].cat.categories, column)

    def _read_interactions(self, with_titles: bool) -> tuple[pd.DataFrame, Titles]:
        events = self._read_events(self._interaction_source(), with_titles)
        return events.table, events.titles

    def _read_events(self, source: Source, with_titles: bool) -> Events:
        positions = self.positions(source.name if isinstance(source, File) else "")
        events = read_events(source, self._settled_options(), positions, with_titles)
        self.accounts.append(events.account)
        self._event_sources.append((source, events.account))
        return events

    def _settled_options(self) -> ReadingOptions:
        """With one row for each user, a test file cannot show all that its training file did."""
        options: ReadingOptions = self.options
        for _, account in self._event_sources:
            options = options.model_copy(update={"row": options.row or account.found_row})
            if account.found_history:
                columns = options.columns.model_copy(update={"history": account.found_history})
                options = options.model_copy(update={"columns": columns})
        return options
