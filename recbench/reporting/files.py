"""Writing a report: one page that needs nothing beside it, and the files for a paper."""

import base64
import re
import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from recbench.experiment.files import write_csv
from recbench.experiment.outcome import REPORT
from recbench.reporting.blocks import Plot, Section
from recbench.reporting.figures.evaluation import STYLE, image_of
from recbench.reporting.latex import latex
from recbench.reporting.page import render

_FOLDERS = ("csv", "figures", "tables")


def write_page(
    template: str,
    sections: Sequence[Section],
    scope: Sequence[str],
    records: Mapping[str, list[dict[str, Any]]],
    folder: Path,
    **values: Any,
) -> list[Path]:
    """Returns the page and the folders beside it. Those of an earlier report are replaced.

    In a paper, a table stands without the notes of its page, so `scope` joins each caption.
    """
    files: dict[str, bytes] = {}
    images = {}
    for plot in (plot for section in sections for plot in section.plots):
        name = _unused(plot.name, "figures/{}.pdf", files)
        images[plot.name], files[f"figures/{name}.pdf"] = _drawn(plot)
    for table in (table for section in sections for table in section.tables):
        name = _unused(table.title, "tables/{}.tex", files)
        caption = " ".join([table.caption, *scope])
        files[f"tables/{name}.tex"] = latex(replace(table, caption=caption), name).encode()
    page = render(template, sections=sections, images=images, **values)
    remove_report(folder)
    for name in _FOLDERS:
        (folder / name).mkdir(parents=True)
    for name, content in (files | {REPORT: page.encode(errors="replace")}).items():
        (folder / name).write_bytes(content)
    for name, rows in records.items():
        if rows:
            write_csv(pd.DataFrame(rows), folder / "csv" / f"{name}.csv")
    return [folder / name for name in (REPORT, *_FOLDERS)]


def remove_report(folder: Path) -> None:
    (folder / REPORT).unlink(missing_ok=True)
    for name in _FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)


def _drawn(plot: Plot) -> tuple[dict[str, Any], bytes]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks still stands in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        wide, narrow = plot.draw(False), plot.draw(True)
        svgs = (base64.b64encode(image_of(each, "svg")).decode() for each in (wide, narrow))
        image = dict(zip(("wide", "narrow"), svgs, strict=True)) | {"inches": wide.get_figwidth()}
        return image, image_of(wide, "pdf")


def _unused(title: str, path: str, files: Mapping[str, bytes]) -> str:
    """A name for the blank in `path`. Titles can be equal, or differ only in what a name drops."""
    name = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:80]
    while path.format(name) in files:
        name += "-again"
    return name
