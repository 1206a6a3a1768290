"""The way through an audit: probes, detectors, calibration, and the record of it all."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from recbench.audits.calibration import calibrate, draw_ledgers
from recbench.audits.likelihood import detector_records, detector_requests
from recbench.audits.outcome import DOCUMENT, FORMAT, LEDGER, REPLIES, Audit
from recbench.audits.recall import probe_sets_of, recall_records, replies_table
from recbench.audits.record import AuditRecord
from recbench.audits.settings import AuditSettings
from recbench.audits.target import AuditTarget, prepare_target
from recbench.audits.verdict import notes, verdict
from recbench.backbones.endpoint.identity import Endpoint, own_rows_warning
from recbench.backbones.language_model import LanguageModel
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
    target = prepare_target(settings, frames or {}, registry)
    probe_sets, ledgers = (
        probe_sets_of(target),
        draw_ledgers(target) if settings.calibrate else None,
    )
    _say_what_follows(target, registry)
    replies = workspace.stages.with_name("replies")
    with at_work(workspace), recording(workspace) as runs, deterministic(settings.threads):
        record = AuditRecord(target, runs, cell)
        model = target.open(target.model, replies)
        answered = ask(probe_sets, model, detector_requests(target, model))
        reference = target.open(target.reference, replies) if target.reference else None
        detectors, lacking = detector_records(target, model, reference)
        document = _about(target, model) | recall_records(target, answered)
        document |= {"detectors": detectors, "unavailable": target.unavailable | lacking}
        # A large backbone must not stay in memory beside the copies that calibration trains.
        del model, reference
        tables, document["calibration"] = {REPLIES: replies_table(answered)}, []
        if ledgers:
            calibration = calibrate(target, ledgers, workspace.stages, replies)
            tables[LEDGER], document["calibration"] = calibration.ledger, calibration.records
        document |= {
            "flagged": any(result["flagged"] for result in document["results"]),
            "verdict": verdict(document, target.called or "this data"),
            "notes": notes(target, document),
        }
        record.store(document, tables)
    return Audit(
        record.folder, tables[REPLIES], json.loads((record.folder / DOCUMENT).read_bytes())
    )


def _say_what_follows(target: AuditTarget, registry: Registry) -> None:
    model = target.model
    if not isinstance(model, Endpoint):
        progress.say(f"Device: {target.device.description}")
    elif warning := own_rows_warning(target.dataset, model.url):
        with progress.showing(True):
            progress.say(f"Warning: {warning}")
    for remark in (*registry.problems, *target.data.notes):
        progress.say(remark)


def _about(target: AuditTarget, model: LanguageModel) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "backbone": target.name,
        "endpoint": target.settings.endpoint.url,
        "model_versions": model.versions,
        "parameters": model.parameters,
        "chat": model.is_chat,
        "dataset": target.dataset.name,
        "fingerprint": target.data.fingerprint,
        "seed": target.settings.seed,
        "device": target.device.description,
        "settings": target.used_settings,
        "versions": library_versions(),
    }
