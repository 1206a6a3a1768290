"""The page of one audit, and the files beside it."""

import re
from functools import partial
from pathlib import Path, PurePath

from recbench.core.options import flatten
from recbench.reporting.blocks import Block, Figure, KeyValues, Section, Text, asides, folded
from recbench.reporting.figures.audit import against_chance, calibration_curves
from recbench.reporting.files import write_report
from recbench.reporting.formatting import parameter_count
from recbench.reporting.views.audit import tables
from recbench.reporting.views.audit.summary import verdict_texts
from recbench.results.audit import TABLES, AuditResult, Example, grouped

_COVERAGE = "Coverage with its 95% interval, beside chance. Each panel has its own scale."
_CURVES = "How well each method tells planted lines from the others. Dose 0 is before the leak."
_EXAMPLES = "The first of the random sample, not the best. All are in replies.parquet."
_LONGEST_EXAMPLE = 400
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def write_audit_page(audit: AuditResult, folder: Path) -> list[Path]:
    """Returns the page, and the folders of tables, figures and CSV files beside it."""
    scope = [f"Backbone: {audit.backbone}. Data: {audit.dataset}."]
    records = audit.model_dump(mode="json", include=set(TABLES))
    return write_report(audit_page(audit), scope, records, folder)


def audit_page(audit: AuditResult) -> Section:
    lines = {
        probe: {name: same[0] for name, same in grouped(own, "strategy", "match").items()}
        for probe, own in grouped(audit.results, "probe").items()
    }
    coverage = Figure("coverage", _COVERAGE, partial(against_chance, lines))
    curves = Figure("calibration", _CURVES, partial(calibration_curves, audit.calibration))
    planted = tables.calibration_table(audit.calibration)
    blocks: list[Block] = [
        Section("", verdict_texts(audit), style="verdict"),
        *asides(audit.notes),
        Section("Coverage", [coverage, tables.coverage_table(audit.results)]),
        Section("Coverage by popularity", [tables.tier_table(audit.tiers)]),
        Section("Controls", [tables.control_table(audit.controls)]),
        Section("Likelihood detectors", [tables.detector_table(audit.detectors)]),
        Section("Calibration", [curves, planted] if audit.calibration else []),
        Section("Blind guessers", [tables.guesser_table(audit.guessers)]),
        Section("Examples", _examples(audit.examples)),
        Section("How it was run", [Text(audit.command, "code"), KeyValues(_set_up(audit))]),
        folded("All settings", KeyValues(flatten(audit.settings.used()))),
        folded(
            "Fingerprints and versions", KeyValues(audit.versions | {"data": audit.fingerprint})
        ),
    ]
    return Section(f"Has {PurePath(audit.backbone).name} memorized {audit.dataset}?", blocks)


def _examples(examples: list[Example]) -> list[Block]:
    sections = [
        Section(heading.capitalize(), list(map(_card, same)), style="folded" if at else "unfolded")
        for at, (heading, same) in enumerate(grouped(examples, "probe", "strategy").items())
    ]
    return [Text(_EXAMPLES, "aside"), *sections] if sections else []


def _card(example: Example) -> Section:
    lines = {
        "Asked": _readable(example.asked),
        "Truth": _readable(example.truth),
        "Reply": _readable(example.reply) if example.reply else "none",
        "Match": "exact" if example.exact else "fuzzy" if example.fuzzy else "none",
    }
    return Section("", [KeyValues(lines)], style="card")


def _readable(text: str) -> Text:
    line = _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text).replace("\n", "↵")
    return Text(line[:_LONGEST_EXAMPLE] + "…" * (len(line) > _LONGEST_EXAMPLE))


def _set_up(audit: AuditResult) -> dict[str, object]:
    return {
        "Backbone": audit.backbone,
        "Endpoint": audit.endpoint,
        "Version": ", ".join(audit.model_versions) or None,
        "Parameters": parameter_count(audit.parameters) if audit.parameters else None,
        "Asked": "in a chat" if audit.chat else "by plain completion",
        "Data": audit.dataset,
        "Seed": audit.seed,
        "Device": audit.device,
    }
