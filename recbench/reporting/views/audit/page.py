"""The page of one audit, written from the document that `recbench audit --json` prints."""

import re
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from recbench.core.options import flatten
from recbench.reporting.blocks import Plot, Section
from recbench.reporting.figures import audit as figures
from recbench.reporting.files import write_page
from recbench.reporting.shares import Record, flat, grouped, parameter_count
from recbench.reporting.views.audit import tables

_LISTS = ("results", "tiers", "controls", "guessers", "detectors", "calibration")
_LONGEST_EXAMPLE = 400
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def write_audit_page(document: Record, folder: Path) -> list[Path]:
    """Returns the page, and the folders of tables, figures and CSV files beside it."""
    backbone, dataset = document["backbone"], document["dataset"]
    return write_page(
        "audit.html.jinja",
        [section for section in _sections(document) if not section.is_empty],
        [f"Backbone: {backbone}. Data: {dataset}."],
        {name: list(map(flat, document[name])) for name in _LISTS},
        folder,
        title=f"Has {PurePath(backbone).name} memorized {dataset}?",
        audit=document,
        notes=document["notes"],
        examples=grouped(map(_readable, document["examples"]), "probe", "strategy"),
        set_up=_set_up(document),
        settings=flatten(document["settings"]),
    )


def _sections(document: Record) -> list[Section]:
    results, calibration = document["results"], document["calibration"]
    lines = {
        probe: {name: same[0] for name, same in grouped(own, "strategy", "match").items()}
        for probe, own in grouped(results, "probe").items()
    }
    caption = "Coverage with its 95% interval, beside chance. Each panel has its own scale."
    coverage = Plot("coverage", caption, partial(figures.against_chance, lines))
    caption = "How well each method tells planted lines from the others. Dose 0 is before the leak."
    curves = Plot("calibration", caption, partial(figures.calibration_curves, calibration))
    return [
        Section("Coverage", [coverage], [tables.coverage_table(results)]),
        Section("Coverage by popularity", tables=list(tables.tier_tables(document["tiers"]))),
        Section("Controls", tables=list(tables.control_tables(document["controls"]))),
        Section("Likelihood detectors", tables=list(tables.detector_tables(document["detectors"]))),
        Section(
            "Calibration",
            [curves] if calibration else [],
            list(tables.calibration_tables(calibration)),
        ),
        Section("Blind guessers", tables=list(tables.guesser_tables(document["guessers"]))),
    ]


def _readable(example: Record) -> dict[str, Any]:
    def shown(text: str | None) -> str:
        line = _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text or "").replace("\n", "↵")
        return line if len(line) <= _LONGEST_EXAMPLE else f"{line[:_LONGEST_EXAMPLE]}…"

    return {**example, **{key: shown(example[key]) for key in ("asked", "truth", "reply")}}


def _set_up(document: Record) -> dict[str, Any]:
    count = document["parameters"]
    return {
        "Backbone": document["backbone"],
        "Endpoint": document["endpoint"],
        "Version": ", ".join(document["model_versions"]) or None,
        "Parameters": parameter_count(count) if count else None,
        "Asked": "in a chat" if document["chat"] else "by plain completion",
        "Data": document["dataset"],
        "Seed": document["seed"],
        "Device": document["device"],
    }
