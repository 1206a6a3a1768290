"""An audit in brief, for a terminal."""

from collections.abc import Callable, Sequence
from typing import Any

from recbench.reporting.blocks import Block, KeyValues, Section, Table, Text, asides
from recbench.reporting.formatting import UNDEFINED, percent
from recbench.results.audit import (
    AuditResult,
    CalibrationResult,
    ControlResult,
    DetectorResult,
    ProbeResult,
    grouped,
)

_HEADINGS = ["probe", "match", "n", "failed", "model", "95% interval", "chance", ""]
_CONTROLS = "Controls: exact, in percent (the same lines without the change)"
_DETECTORS = "Real lines against wrong ids: AUROC (chance is 0.50; * flagged)"
_PLANTED = "Planted leaks: AUROC (recall at 1% false positives; * flagged)"


def audit_summary(audit: AuditResult) -> Section:
    blocks: list[Block] = [KeyValues(_set_up(audit))]
    for strategy, own in grouped(audit.results, "strategy").items():
        title = f"Lines given back, in percent ({strategy})"
        exact = [c for c in audit.controls if (c.strategy, c.match) == (strategy, "exact")]
        blocks.append(Table(title, "", _HEADINGS, {"": list(map(_line, own))}, "ll"))
        blocks.append(_crossed(_CONTROLS, exact, "control", _controlled))
    blocks.append(_crossed(_DETECTORS, audit.detectors, "detector", _detected))
    blocks.append(_crossed(_PLANTED, audit.calibration, "method", _calibrated, "dose"))
    blocks += [Section("", verdict_texts(audit)), Section("", asides(audit.notes))]
    return Section(f"Has {audit.backbone} seen {audit.dataset}?", blocks)


def verdict_texts(audit: AuditResult) -> list[Text]:
    first, *others = audit.verdict
    return [Text(first, "strong"), *map(Text, others)]


def _set_up(audit: AuditResult) -> dict[str, str]:
    sizes = (f"{r.asked:,} of {r.file_rows:,} {r.probe} lines" for r in audit.results)
    asked = "as a chat" if audit.chat else "by plain completion"
    return {
        "Sample": f"{', '.join(dict.fromkeys(sizes))}; seed {audit.seed}",
        "Asked": f"{asked}, on {audit.endpoint or audit.device}",
        "Version": ", ".join(audit.model_versions) or "not reported",
    }


def _line(result: ProbeResult) -> list[str]:
    interval = " to ".join(map(_percent, result.ci)) if result.ci else UNDEFINED
    counts, flag = (f"{result.n:,}", f"{result.failed:,}"), "flagged" * result.flagged
    shares = _percent(result.coverage), interval, _percent(result.chance)
    return [result.probe, result.match, *counts, *shares, flag]


def _crossed(
    title: str, records: Sequence[Any], column: str, text: Callable[[Any], str], *rows: str
) -> Table:
    """A line for each file and value of `rows`, and a column for each value of `column`."""
    columns, lines = list(grouped(records, column)), []
    for probe, own in grouped(records, "probe").items():
        for same in grouped(own, *rows).values():
            cells = {getattr(each, column): text(each) for each in same}
            names = (str(getattr(same[0], row)) for row in rows)
            lines.append([probe, *names, *(cells.get(name, "") for name in columns)])
    return Table(title, "", ["file", *rows, *columns], {"": lines})


def _controlled(control: ControlResult) -> str:
    return f"{_percent(control.coverage)} ({_percent(control.real)})"


def _detected(found: DetectorResult) -> str:
    return _hundredths(found.auroc) + ("*" if found.flagged else " ")


def _calibrated(found: CalibrationResult) -> str:
    mark = "*" if found.flagged else " "
    return f"{_hundredths(found.auroc)} ({_hundredths(found.recall)}){mark}"


def _percent(share: float | None) -> str:
    return percent(share).removesuffix("%")


def _hundredths(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.2f}"
