"""The way through an audit: probes, detectors, calibration, and the record of it all."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from recbench.audits.calibration import calibrate, draw_ledgers
from recbench.audits.likelihood import detector_records, detector_requests
from recbench.audits.outcome import DOCUMENT, FORMAT, LEDGER, REPLIES, Audit
from recbench.audits.recall import quizzes_of, recall_records, replies_table
from recbench.audits.record import AuditRecord
from recbench.audits.settings import AuditSettings
from recbench.audits.target import Subject, prepare_subject
from recbench.audits.verdict import notes, verdict
from recbench.backbones.endpoint.identity import Endpoint, own_rows_warning
from recbench.backbones.language_model import Writer
from recbench.cache.code import library_versions
from recbench.core import progress
from recbench.core.registry import Registry
from recbench.detection.asking import ask
from recbench.store.faults import at_work
from recbench.store.recording import recording
from recbench.store.workspace import Workspace
from recbench.training.devices import deterministic


def run_audit(
    settings: AuditSettings,
    registry: Registry,
    workspace: Workspace,
    frames: Mapping[str, pd.DataFrame] | None = None,
    cell: str | None = None,
) -> Audit:
    """A study's `cell` names the folder and the MLflow run, which replace an earlier attempt's."""
    subject = prepare_subject(settings, frames or {}, registry)
    quizzes, ledgers = quizzes_of(subject), draw_ledgers(subject) if settings.calibrate else None
    _say_what_follows(subject, registry)
    replies = workspace.stages.with_name("replies")
    with at_work(workspace), recording(workspace) as runs, deterministic(settings.threads):
        record = AuditRecord(subject, runs, cell)
        writer = subject.writer(subject.model, replies)
        marked = ask(quizzes, writer, detector_requests(subject, writer))
        reference = subject.writer(subject.reference, replies) if subject.reference else None
        detectors, lacking = detector_records(subject, writer, reference)
        document = _about(subject, writer) | recall_records(subject, marked)
        document |= {"detectors": detectors, "unavailable": subject.unavailable | lacking}
        # A large backbone must not stay in memory beside the copies that calibration trains.
        del writer, reference
        tables, document["calibration"] = {REPLIES: replies_table(marked)}, []
        if ledgers:
            calibration = calibrate(subject, ledgers, workspace.stages, replies)
            tables[LEDGER], document["calibration"] = calibration.ledger, calibration.records
        document |= {
            "flagged": any(result["flagged"] for result in document["results"]),
            "verdict": verdict(document, subject.called or "this data"),
            "notes": notes(subject, document),
        }
        record.store(document, tables)
    return Audit(
        record.folder, tables[REPLIES], json.loads((record.folder / DOCUMENT).read_bytes())
    )


def _say_what_follows(subject: Subject, registry: Registry) -> None:
    model = subject.model
    if not isinstance(model, Endpoint):
        progress.say(f"Device: {subject.device.description}")
    elif warning := own_rows_warning(subject.dataset, model.url):
        with progress.showing(True):
            progress.say(f"Warning: {warning}")
    for remark in (*registry.problems, *subject.data.notes):
        progress.say(remark)


def _about(subject: Subject, writer: Writer) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "backbone": subject.name,
        "endpoint": subject.settings.endpoint.url,
        "model_versions": writer.versions,
        "parameters": writer.parameters,
        "chat": writer.is_chat,
        "dataset": subject.dataset.name,
        "fingerprint": subject.data.fingerprint,
        "seed": subject.settings.seed,
        "device": subject.device.description,
        "settings": subject.used_settings,
        "versions": library_versions(),
    }
