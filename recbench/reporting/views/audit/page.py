"""The page of one audit, and the files beside it."""

from functools import partial
from pathlib import PurePath

from recbench.backbones.given_adapter import unknown_rows
from recbench.core.options import flatten
from recbench.reporting.blocks import (
    Block,
    Figure,
    KeyValues,
    Section,
    Text,
    closing,
    folded,
    gallery,
)
from recbench.reporting.figures.memorization import against_chance, calibration_curves
from recbench.reporting.files import report_files
from recbench.reporting.formatting import printable
from recbench.reporting.methods.api import methods_section, protocol_blocks
from recbench.reporting.methods.rows import used_data
from recbench.reporting.sharing import as_installed, shareable
from recbench.reporting.views.audit import tables
from recbench.reporting.views.audit.summary import set_up
from recbench.results.audit import TABLES, AuditResult, Example, grouped
from recbench.store.publishing import Files

_COVERAGE = "Coverage with its 95% interval, beside chance. Each panel has its own scale."
_CURVES = "How well each method tells planted lines from the others. Dose 0 is before the leak."
_EXAMPLES = "The first of the random sample, not the best. All are in replies.parquet."
_LONGEST_EXAMPLE = 400


def audit_report(audit: AuditResult) -> Files:
    """The page, and the folders of tables, figures and CSV files beside it."""
    scope = [f"Backbone: {audit.backbone}. Data: {used_data(audit)}."]
    scope += [unknown_rows(audit.adapter)] if audit.adapter else []
    records = audit.model_dump(mode="json", include=set(TABLES))
    return report_files(audit_page(audit), shareable(scope, audit), records)


def audit_page(audit: AuditResult) -> Section:
    probes = grouped(audit.results, "probe")
    lines = {probe: {tables.prompt_of(each): each for each in probes[probe]} for probe in probes}
    coverage = Figure("coverage", _COVERAGE, partial(against_chance, lines))
    tiers = tables.tier_table("Coverage by popularity", "Prompt", tables.by_prompt(audit.tiers))
    curves = Figure("calibration", _CURVES, partial(calibration_curves, audit.calibration))
    planted = tables.calibration_table(audit.calibration)
    examples = grouped(audit.examples, "probe", "strategy")
    cards = {name.capitalize(): list(map(_card, own)) for name, own in examples.items()}
    versions = audit.versions | {"data": audit.fingerprint}
    sections: list[Block] = [
        *protocol_blocks(audit),
        *closing(audit.verdict, dict.fromkeys(audit.notes)),
        Section("Coverage", [coverage, tables.coverage_table(audit.results)]),
        Section(tiers.title, [tiers]),
        Section("Controls", [tables.control_table("Prompt", tables.by_prompt(audit.controls))]),
        Section("Likelihood detectors", [tables.detector_table(audit.detectors)]),
        Section("Calibration", [curves, planted] if audit.calibration else []),
        Section("Blind guessers", [tables.guesser_table(audit.guessers)]),
        gallery("Examples", _EXAMPLES, cards),
        methods_section(audit),
        Section("How it was run", [Text(as_installed(audit.command), "code"), set_up(audit)]),
        folded("All settings", KeyValues(flatten(audit.settings.used()))),
        folded("Fingerprints and versions", KeyValues(versions)),
    ]
    names = (PurePath(each).name for each in (audit.backbone, audit.adapter) if each)
    title = f"Has {' with the adapter '.join(names)} memorized {audit.dataset}?"
    return shareable(Section(title, sections), audit)


def _card(example: Example) -> Section:
    lines = {
        "Asked": _readable(example.asked),
        "Truth": _readable(example.truth),
        "Reply": _readable(example.reply) if example.reply else "none",
        "Match": "exact" if example.exact else "fuzzy" if example.fuzzy else "none",
    }
    return Section("", [KeyValues(lines)], style="card")


def _readable(text: str) -> Text:
    line = printable(text).replace("\n", "↵")
    return Text(line[:_LONGEST_EXAMPLE] + "…" * (len(line) > _LONGEST_EXAMPLE))
