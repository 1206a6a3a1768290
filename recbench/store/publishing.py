"""Writing results whole or not at all, so that no fault spoils one that was there before."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import pandas as pd

from recbench.core.errors import InputError
from recbench.results.base import Document
from recbench.results.files import TABLE_FORMAT

Content: TypeAlias = "Document | pd.DataFrame | str | bytes | Files"
Files: TypeAlias = Mapping[str, "Content | None"]
"""A folder's entries by name. None stands for a file that this result lacks."""

_PARTIAL = ".partial-"


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which then takes the place of `folder`."""
    # One level down, where no reader of results looks.
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        (new := scratch / "new" / folder.name).mkdir(parents=True)
        yield new
        _move_entries(scratch, folder.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def adding_to(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, whose entries then join `folder` and replace their namesakes."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Inside it, since it may be a mount point or the working folder, which must stay.
        with TemporaryDirectory(dir=folder, prefix=_PARTIAL) as scratch:
            (new := Path(scratch, "new")).mkdir()
            yield new
            _move_entries(Path(scratch), folder)
    except BaseException:
        for each in made:
            with suppress(OSError):
                each.rmdir()
        raise


def _move_entries(scratch: Path, folder: Path) -> None:
    """From `scratch`/new, all or none: even a rename can fail on a full disk."""
    (scratch / "old").mkdir()
    with ExitStack() as undo:
        # Readers know a result by its JSON document, so that comes last.
        for new in sorted((scratch / "new").iterdir(), key=lambda each: each.suffix == ".json"):
            if os.path.lexists(place := folder / new.name):
                undo.callback(place.rename(scratch / "old" / new.name).rename, place)
            undo.callback(new.rename(place).rename, new)
        undo.pop_all()


def replace_file(path: Path, content: Content) -> None:
    new = path.with_name(_PARTIAL + path.name)
    try:
        write(new, content)
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    """What a killed command has left unfinished does not count."""
    own = (each for each in folder.glob("*") if not each.name.startswith(_PARTIAL))
    if folder.exists() and (not folder.is_dir() or any(own)):
        raise InputError(f"{folder} exists, and recbench overwrites nothing. Name a new folder.")


def write(path: Path, content: Content) -> None:
    """A table becomes CSV or Parquet, as the name says."""
    if isinstance(content, Mapping):
        path.mkdir(exist_ok=True)
        for name, inner in content.items():
            if inner is not None:
                write(path / name, inner)
    elif not isinstance(content, pd.DataFrame):
        text = content.to_json() if isinstance(content, Document) else content
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    elif path.suffix == ".csv":
        write_csv(content, path)
    else:
        versioned = content.copy(deep=False)
        versioned.attrs = {"recbench_format": TABLE_FORMAT, **content.attrs}
        versioned.to_parquet(path, index=False)


def write_csv(table: pd.DataFrame, path: Path, encoding: str = "utf-8-sig") -> None:
    """A spreadsheet runs text that starts like a formula, and needs a mark to read UTF-8."""
    inert = {name: table[name].map(_as_text) for name in table.select_dtypes(object)}
    table.assign(**inert).to_csv(path, index=False, encoding=encoding)


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("-", "+", "=", "@"))
    return f"'{cell}" if is_formula else cell
