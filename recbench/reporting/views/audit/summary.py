"""An audit in brief, for a terminal."""

from recbench.core.notes import unsaid
from recbench.reporting.blocks import Block, KeyValues, Section, Table, closing, crossed
from recbench.reporting.formatting import UNDEFINED, hundredths, parameter_count, percent
from recbench.results.audit import AuditResult, ProbeResult, grouped, having

_HEADINGS = ["probe", "match", "n", "failed", "model", "95% interval", "chance", ""]
_CONTROLS = "Controls: exact, in percent (the same lines without the change)"
_DETECTORS = "Real lines against wrong ids: AUROC (chance is 0.50; * flagged)"
_PLANTED = "Planted leaks: AUROC (recall at 1% false positives; * flagged)"


def audit_summary(audit: AuditResult) -> Section:
    blocks: list[Block] = [set_up(audit)]
    for strategy, own in grouped(audit.results, "strategy").items():
        title = f"Lines given back, in percent ({strategy})"
        blocks.append(Table(title, "", _HEADINGS, {"": list(map(_line, own))}, "ll"))
        controls = [
            (("", each.probe), each.control, f"{_percent(each.coverage)} ({_percent(each.real)})")
            for each in having(audit.controls, strategy=strategy, match="exact")
        ]
        blocks.append(crossed(_CONTROLS, "", "file", controls))
    detected = [
        (("", each.probe), each.detector, _marked(hundredths(each.auroc), each.flagged))
        for each in audit.detectors
    ]
    planted = []
    for each in audit.calibration:
        figures = _marked(f"{hundredths(each.auroc)} ({hundredths(each.recall)})", each.flagged)
        planted.append(((each.probe, f"dose {each.dose}"), each.method, figures))
    blocks += [crossed(_DETECTORS, "", "file", detected), crossed(_PLANTED, "", "file", planted)]
    title = f"Has {audit.audited} seen {audit.dataset}?"
    return Section(title, [*blocks, *closing(audit.verdict, unsaid(audit.notes))])


def set_up(audit: AuditResult) -> KeyValues:
    sizes = (f"{r.asked:,} of {r.file_rows:,} {r.probe} lines" for r in audit.results)
    asked = "as a chat" if audit.chat else "by plain completion"
    facts = {
        "Backbone": audit.backbone,
        "Adapter": audit.adapter,
        "Sample": f"{', '.join(dict.fromkeys(sizes))}; seed {audit.seed}",
        "Asked": f"{asked}, on {audit.endpoint or audit.device}",
        "Version": ", ".join(audit.model_versions) or "not reported",
        "Parameters": parameter_count(audit.parameters) if audit.parameters else None,
    }
    return KeyValues(facts)


def _line(result: ProbeResult) -> list[str]:
    interval = " to ".join(map(_percent, result.ci)) if result.ci else UNDEFINED
    counts, flag = (f"{result.n:,}", f"{result.failed:,}"), "flagged" * result.flagged
    shares = _percent(result.coverage), interval, _percent(result.chance)
    return [result.probe, result.match, *counts, *shares, flag]


def _marked(text: str, flagged: bool | None) -> str:
    return text + ("*" if flagged else " ")


def _percent(share: float | None) -> str:
    return percent(share).removesuffix("%")
