"""A data set's files as lines of text, which is how a language model may have met them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

FileKind = Literal["items", "users", "interactions"]


@dataclass(frozen=True)
class Listing:
    """One file, in its own order. A line is an id, the separator, an answer, and perhaps a tail.

    `table` has the text columns `id` and `answer`: an item's title, a user's fields joined by the
    separator, or the item of a user's interaction.
    """

    table: pd.DataFrame
    separator: str
    headings: tuple[str, ...]
    """What the id and each field of the answer are called."""
    file_name: str = ""
    """The publisher's name for the file, if these are its very lines."""
    tail: str = field(default="", repr=False)
    """What follows the answer, as a format over further columns, such as `::{genres}`."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def form(self) -> str:
        return self.separator.join(self.headings)

    @property
    def width(self) -> int:
        """The fields of an answer."""
        return len(self.headings) - 1

    def opening(self, position: int) -> str:
        return f"{self.table['id'].iat[position]}{self.separator}"

    def answer(self, position: int) -> str:
        return str(self.table["answer"].iat[position])

    def written_answer(self, position: int) -> str:
        answer = self.answer(position)
        is_ambiguous = self.separator in answer + self.separator[:-1]
        needs_quotes = is_ambiguous or answer[:1] == answer[-1:] == '"'
        return '"' + answer.replace('"', '""') + '"' if needs_quotes and self.width == 1 else answer

    def line(self, position: int, whole: bool = True) -> str:
        tail = self.tail.format_map(self.table.iloc[position]) if whole and self.tail else ""
        return self.opening(position) + self.written_answer(position) + tail


def item_listing(titles: Mapping[str, str], separator: str) -> Listing | None:
    table = pd.DataFrame({"id": list(titles), "answer": list(titles.values())})
    return Listing(table, separator, ("ItemID", "Title")) if titles else None


def interaction_listing(events: pd.DataFrame, separator: str) -> Listing:
    table = events.rename(columns={"user_id": "id", "item_id": "answer"})
    return Listing(table, separator, ("UserID", "ItemID"))
