"""The documents of `recbench data` and `recbench cache`."""

from pathlib import Path

from pydantic import Field

from recbench.cache.inventory import Entry
from recbench.data.options import SplitOptions
from recbench.results.base import Document, Part


class RatingBin(Part):
    low: int | float = Field(serialization_alias="from")
    high: int | float = Field(serialization_alias="to")
    rows: int


class LeftOutLines(Part):
    reason: str
    kind: str
    lines: list[int]
    example: str | None


class FileRead(Part):
    source: str
    form: str
    unit: str
    rows: int
    columns: dict[str, str]
    unused_columns: list[str]
    left_out: list[LeftOutLines]


class SplitMade(SplitOptions):
    parts: dict[str, dict[str, int]]
    """For each part, its warm and its cold rows."""
    left_out: dict[str, int]


class SplitRefused(Part):
    name: None = None
    refused: str


class DataResult(Document):
    """How a data set was understood."""

    format: int = 1
    dataset: str
    rows: int
    users: int
    items: int
    rating_mean: float | None
    ratings: list[RatingBin] | None
    first_time: int | float | None
    last_time: int | float | None
    duplicates: int
    untitled_items: int
    fingerprint: str
    files: list[FileRead]
    split: SplitMade | SplitRefused
    notes: list[str]
    licence: str | None
    citation: str | None


class CacheResult(Document):
    format: int = 1
    workspace: Path
    entries: list[Entry]
    removed: list[Entry]
    bytes: int
    removed_bytes: int
