"""The protocol and the methods of audits."""

from collections.abc import Iterator, Sequence

from recbench.backbones.endpoint.options import SAMPLED
from recbench.core.grouping import group_by
from recbench.reporting.formatting import counted, listed
from recbench.reporting.methods.rows import data_source
from recbench.reporting.methods.software import language_model, software
from recbench.results.audit import AuditResult

_FLAGS = (
    "Coverage is the share of judged lines that matched, exactly or fuzzily, with a 95% "
    "Clopper-Pearson interval; failed requests were not counted. We flagged a result if it beat "
    "every blind guesser in McNemar's exact test, at a two-sided 5% after Holm's correction, and "
    "also the model's own answers to other lines."
)
_CONTROLS = {
    "invented": "the answers shuffled among the ids",
    "no-name": "the data set's name omitted",
    "wrong-id": "each id replaced by another",
}


def protocol_line(audit: AuditResult) -> str:
    strategies = listed(audit.settings.audit.strategies)
    asked = f"{strategies} {'chat' if audit.chat else 'completion'}, {_decoding(audit)}"
    return f"{data_source(audit)}, not split; {_lines(audit, '')}; {asked}"


def paragraphs(audits: Sequence[AuditResult]) -> list[str]:
    """Those that were asked alike share one."""
    return [
        f"With {software(own)}, we "
        f"audited {listed(dict.fromkeys(str(language_model(audit)) for audit in own))} {design}"
        for design, own in group_by(audits, lambda audit: " ".join(_design(audit))).items()
    ]


def _design(audit: AuditResult) -> Iterator[str]:
    options, lines = audit.settings.audit, _lines(audit, " of {:,}")
    yield f"for memorization of {data_source(audit)}."
    yield (
        f"We drew {lines} at random (seed {audit.seed}), gave the start of each "
        f"{'in a chat' if audit.chat else 'for plain completion'}, and judged the "
        f"{_decoding(audit)} reply. The prompts were {listed(options.strategies)}."
    )
    if "few-shot" in options.strategies:
        least = "at least " * (options.chat_rows > 1)
        yield f"A few-shot prompt showed {least}{counted(options.examples, 'preceding line')}."
    yield _FLAGS
    if controls := dict.fromkeys(_CONTROLS[each.control] for each in audit.controls):
        yield f"As controls, we asked part of the sample again with {', or with '.join(controls)}."
    if detectors := dict.fromkeys(each.detector for each in audit.detectors):
        reference = f" The reference model was {options.reference}." * bool(options.reference)
        yield (
            f"With the likelihood detectors {listed(detectors)}, we measured how well real lines "
            f"are told from the same answers under wrong ids (AUROC).{reference}"
        )
    if doses := sorted({each.dose for each in audit.calibration} - {0}):
        yield (
            "To calibrate these methods, we trained LoRA adapters on half of a sample of lines, "
            f"for {listed(map(str, doses))} passes, and measured how well each finds them."
        )


def _lines(audit: AuditResult, of_all: str) -> str:
    sizes = dict.fromkeys(
        f"{r.asked:,}{of_all.format(r.file_rows)} {r.probe}" for r in audit.results
    )
    return f"{listed(sizes)} lines" if sizes else "no lines"


def _decoding(audit: AuditResult) -> str:
    return "sampled" if any(SAMPLED in note for note in audit.notes) else "greedy"
