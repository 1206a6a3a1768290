"""Writing a report: one page that needs nothing beside it, and the files for a paper."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.reporting.blocks import Figure, Section, Table, shown, walk
from recbench.reporting.figures.canvas import image_of
from recbench.reporting.html import to_html
from recbench.reporting.latex import to_latex
from recbench.reporting.records import flat
from recbench.results.files import FINDINGS, REPORT
from recbench.results.study import ReportResult
from recbench.store.publishing import Files, adding_to, write

_FOLDERS = ("csv", "figures", "tables")


def write_report(view: Section, scope: Sequence[str], result: ReportResult) -> list[Path]:
    """Returns the page and the folders beside it, which replace those of an earlier report."""
    folder = result.report.parent
    files = {**report_files(view, scope, result.tables), FINDINGS: result}
    with adding_to(folder) as unfinished:
        write(unfinished, files)
    return [folder / name for name in files]


def report_files(
    view: Section, scope: Sequence[str], records: Mapping[str, list[dict[str, Any]]]
) -> Files:
    """A view's page, its figures as PDF, its tables as LaTeX, and `records` as CSV.

    In a paper, a table stands without the notes of its page, so `scope` is set below each.
    """
    page, figures, tables = to_html(view), dict[str, bytes](), dict[str, bytes]()
    for block in walk(shown(view)):
        if isinstance(block, Figure):
            name = _unused(block.name, ".pdf", figures)
            figures[f"{name}.pdf"], _ = image_of(block.draw, "pdf")
        elif isinstance(block, Table) and block.title:
            name = _unused(block.name or block.title, ".tex", tables)
            tables[f"{name}.tex"] = to_latex(block, name, " ".join(scope)).encode()
    csv = {f"{name}.csv": pd.DataFrame(map(flat, rows)) for name, rows in records.items() if rows}
    return {REPORT: page, "csv": csv, "figures": figures, "tables": tables}


def remove_report(folder: Path) -> None:
    for name in (FINDINGS, REPORT):
        (folder / name).unlink(missing_ok=True)
    for name in _FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)


def _unused(title: str, suffix: str, files: Mapping[str, bytes]) -> str:
    """Titles can be equal, or differ only in what a name drops."""
    name = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:80]
    while name + suffix in files:
        name += "-again"
    return name
