"""Writing a report: one page that needs nothing beside it, and the files for a paper."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.reporting.blocks import Figure, Section, Table, shown, walk
from recbench.reporting.figures.canvas import image_of
from recbench.reporting.html import to_html
from recbench.reporting.latex import to_latex
from recbench.reporting.records import flat
from recbench.results.files import REPORT
from recbench.store.publishing import write_csv

_FOLDERS = ("csv", "figures", "tables")


def write_report(
    view: Section, scope: Sequence[str], records: Mapping[str, list[dict[str, Any]]], folder: Path
) -> list[Path]:
    """Write a view's page, its figures as PDF, its tables as LaTeX, and `records` as CSV.

    Returns the page and the folders beside it. Those of an earlier report are replaced. In a
    paper, a table stands without the notes of its page, so `scope` joins each caption.
    """
    files = {REPORT: to_html(view).encode()}
    for block in walk(shown(view)):
        if isinstance(block, Figure):
            name = _unused(block.name, "figures/{}.pdf", files)
            files[f"figures/{name}.pdf"], _ = image_of(block.draw, "pdf")
        elif isinstance(block, Table) and block.title:
            name = _unused(block.title, "tables/{}.tex", files)
            table = replace(block, caption=" ".join([block.caption, *scope]))
            files[f"tables/{name}.tex"] = to_latex(table, name).encode(errors="replace")
    remove_report(folder)
    for name in _FOLDERS:
        (folder / name).mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name, rows in records.items():
        if rows:
            write_csv(pd.DataFrame(map(flat, rows)), folder / "csv" / f"{name}.csv")
    return [folder / name for name in (REPORT, *_FOLDERS)]


def remove_report(folder: Path) -> None:
    (folder / REPORT).unlink(missing_ok=True)
    for name in _FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)


def _unused(title: str, path: str, files: Mapping[str, bytes]) -> str:
    """A name for the blank in `path`. Titles can be equal, or differ only in what a name drops."""
    name = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:80]
    while path.format(name) in files:
        name += "-again"
    return name
