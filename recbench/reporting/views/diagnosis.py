"""What `recbench doctor` has found, for a terminal."""

from recbench.reporting.blocks import KeyValues, Section, Table, Text
from recbench.results.diagnosis import Diagnosis
from recbench.results.throughput import Timing

_HEADINGS = ["", "  passes", "  tokens", "  seconds", "  tokens a second", "  peak memory"]


def diagnosis_view(diagnosis: Diagnosis) -> Section:
    checks = diagnosis.checks
    lines = [(f"{'ok  ' if each.ok else 'FAIL'} {each.name} ", each.detail) for each in checks]
    failed = ", ".join(each.name for each in checks if not each.ok)
    verdict = Text(f"Failed: {failed}." if failed else "No fault found.", "strong")
    return Section("", [KeyValues(lines), _speed(diagnosis), Section("", [verdict])])


def _speed(diagnosis: Diagnosis) -> Section:
    if (measured := diagnosis.throughput) is None:
        return Section("")
    saved = f"--dry-run reads these from {diagnosis.saved_in}." if diagnosis.saved_in else ""
    table = Table("", saved, _HEADINGS, {"": list(map(_line, measured.timings))})
    return Section(f"{measured.backbone} on {measured.device}", [table])


def _line(timing: Timing) -> list[str]:
    work, seconds = timing.work, timing.seconds
    speed = f"{seconds:.3f}", f"{work.tokens / seconds:,.0f}", f"{timing.peak_bytes / 1e9:.1f} GB"
    return [work.kind, f"{work.passes:,}", f"{work.tokens:,}", *speed]
