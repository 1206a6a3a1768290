"""Writing results whole or not at all, so that no fault spoils one that was there before."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recbench.core.errors import InputError
from recbench.results.base import Document
from recbench.results.files import TABLE_FORMAT

Content: TypeAlias = Document | pd.DataFrame | str | bytes
Files: TypeAlias = Mapping[str, Content | None]
"""By name. None stands for a file that this result lacks."""


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which then takes the place of `folder`."""
    # One level down, where no reader of results looks.
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        (scratch / "new").mkdir(parents=True)
        yield scratch / "new"
        if folder.exists():
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def replace_file(path: Path, content: Content) -> None:
    new = path.with_name(f".partial-{path.name}")
    try:
        write(new, content)
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and recbench overwrites nothing. Name a new folder.")


def write(path: Path, content: Content) -> None:
    """A table becomes CSV or Parquet, as the name says."""
    if not isinstance(content, pd.DataFrame):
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
