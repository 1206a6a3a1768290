"""The lines of a text file, just as they stand."""

from collections.abc import Collection
from contextlib import closing

from recbench.readers.formats.files import File
from recbench.readers.formats.text import Text


def lines_at(file: File, numbers: Collection[int], encoding: str | None) -> dict[int, str]:
    """The lines with these numbers, counted from 1."""
    found: dict[int, str] = {}
    wanted, before = set(numbers), 0
    with closing(file.chunks()) as chunks:
        for block in Text(file, chunks, encoding):
            lines = block.split(b"\n")[:-1]
            numbered = enumerate(lines, before + 1)
            found |= {number: line.decode() for number, line in numbered if number in wanted}
            before += len(lines)
    return found
