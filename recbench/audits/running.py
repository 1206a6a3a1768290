"""The way through an audit: probes, detectors, calibration, and the record of it all."""

import os
import shlex
from collections.abc import Sequence

from recbench.audits import findings
from recbench.audits.calibration import calibrate, draw_ledgers, ledger_table
from recbench.audits.logged import params_of, run_data
from recbench.audits.target import AuditTarget
from recbench.audits.verdict import adapter_notes, notes, verdict
from recbench.backbones.endpoint.identity import Endpoint
from recbench.cache.code import library_versions
from recbench.core import progress
from recbench.core.log import Log
from recbench.core.notes import DEVICE, foretell
from recbench.core.registry import Registry
from recbench.core.strict_yaml import dump_yaml
from recbench.data.loading import own_rows_warning
from recbench.detection.options import AuditSettings
from recbench.experiment.request import Frames
from recbench.outcomes.audit import Audit
from recbench.reporting.views.audit.page import audit_report
from recbench.results.audit import AuditResult
from recbench.results.files import AUDIT, CONFIG, LEDGER, REPLIES, REPORT
from recbench.results.logged import RunData
from recbench.store.publishing import Files
from recbench.store.recorder import Recorder
from recbench.store.workspace import Workspace
from recbench.training.devices import deterministic


def run_audit(
    settings: AuditSettings,
    registry: Registry,
    workspace: Workspace,
    frames: Frames | None = None,
    cell: str | None = None,
    unused: Sequence[str] = (),
) -> Audit:
    """A study's `cell` names the folder and the MLflow run, which replace an earlier attempt's.

    `unused` are notes about options that cannot act.
    """
    target = AuditTarget(settings, frames or {}, registry)
    ledgers = draw_ledgers(target)
    _say_what_follows(target, registry)
    foretell(*unused)
    with Recorder.start(workspace, AuditResult, cell) as recorder, deterministic(settings.threads):
        opening = RunData(params_of(target.settings), tags={"arm": "audit", "pair": recorder.name})
        dataset = target.dataset.name, target.data.fingerprint
        title = recorder.labels.run_name or f"audit {target.dataset.name} {target.name}"
        run_id, folder = recorder.open(title, opening, dataset), recorder.folder("audit")

        model, reference = target.open_models(workspace, log := Log())
        answered = findings.ask_probes(target, model)
        detectors, reasons = findings.detector_results(target, model, reference)
        versions, parameters, is_chat = model.versions, model.parameters, model.is_chat
        # A large backbone must not stay in memory beside the copies that calibration trains.
        del model, reference
        calibration, later_reasons = calibrate(target, ledgers, workspace) if ledgers else ([], {})

        results = findings.probe_results(answered)
        program = os.environ.get("RECBENCH_COMMAND", "recbench")
        result = AuditResult(
            backbone=target.name,
            adapter=target.adapter and target.adapter.folder,
            adapter_revision=target.adapter and target.adapter.revision,
            endpoint=settings.endpoint.url,
            model_versions=versions,
            parameters=parameters,
            chat=is_chat,
            dataset=target.dataset.name,
            fingerprint=target.data.fingerprint,
            data_key=target.data.key,
            seed=settings.seed,
            device=target.device.description,
            settings=target.settings,
            versions=library_versions(),
            results=results,
            tiers=list(findings.tier_results(answered, target.data.events)),
            controls=list(findings.control_results(answered)),
            guessers=list(findings.guesser_results(target)),
            examples=list(findings.examples(answered)),
            detectors=detectors,
            unavailable=target.unavailable | _by_detector(reasons, later_reasons),
            calibration=calibration,
            flagged=any(each.flagged for each in results),
            verdict=[],
            notes=[],
            command=shlex.join([program, "audit", "--config", str(folder / CONFIG)]),
            replies=folder / REPLIES,
            report=folder / REPORT,
            mlflow_run=run_id,
            mlflow_url=recorder.link("pair"),
            **recorder.labels.to_dict(),
        )
        said = [*notes(result, target), *unused, *log.warnings]
        words = {"verdict": verdict(result, target.called), "notes": said}
        result, replies = result.model_copy(update=words), findings.replies_table(answered)
        _record(recorder, result, {REPLIES: replies, LEDGER: ledger_table(ledgers)})
    return Audit(result, folder, replies)


def _say_what_follows(target: AuditTarget, registry: Registry) -> None:
    model = target.model
    if not isinstance(model, Endpoint):
        progress.say(f"{DEVICE} {target.device.description}")
    elif warning := own_rows_warning(target.dataset, model.url):
        foretell(warning)
    progress.say(*registry.problems)
    foretell(*target.data.notes, *adapter_notes(target))


def _by_detector(reasons: dict[str, str], in_calibration: dict[str, str]) -> dict[str, str]:
    return {
        f"{name} detector{'' if name in reasons else ' in the calibration'}": reasons.get(name, why)
        for name, why in (reasons | in_calibration).items()
    }


def _record(recorder: Recorder, result: AuditResult, tables: Files) -> None:
    documents: Files = {CONFIG: dump_yaml(result.settings.used()), AUDIT: result}
    recorder.publish(result.report.parent, {**audit_report(result), **tables, **documents})
    recorder.finish({result.mlflow_run: run_data(result)})
