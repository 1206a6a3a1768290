"""Planting a known leak of raw lines, to measure how well each probe and detector finds it."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recbench.audits.findings import probe_results
from recbench.audits.target import AuditTarget
from recbench.backbones.language_model import LanguageModel
from recbench.backbones.prompt import Prompt
from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.errors import InputError
from recbench.core.log import Log
from recbench.data.listings import Listing
from recbench.detection.asking import ask
from recbench.detection.options import PROBE_METHOD
from recbench.detection.scoring import score_pairs
from recbench.detection.statistics import coverage, detection_score, recall_at_false_positives
from recbench.results.audit import CalibrationResult
from recbench.store.workspace import Workspace
from recbench.training.plan import Training

Ledgers = dict[str, pd.DataFrame]
"""For each file: `passage` and `member` of the lines that take part, indexed by position."""

_FEWEST_PASSAGES = 6


def draw_ledgers(target: AuditTarget) -> Ledgers:
    """Whole passages leak by lot, so members and non-members come from one distribution."""
    settings = target.settings
    ledgers: Ledgers = {}
    length, rows = settings.calibration.passage, settings.calibration.rows
    for sample in target.samples if settings.calibrate else ():
        file, count = sample.probe.file, len(sample.listing)
        starts = np.arange(settings.audit.examples, count - length + 1, length)
        starts = generator(settings.seed, "planted", file).permutation(starts)
        starts = starts if rows == "all" else starts[: rows // length]
        if len(starts) < _FEWEST_PASSAGES:
            raise InputError(
                f"Only {len(starts)} passages of {file} would take part in the calibration. "
                "Lower calibration.passage, or raise calibration.rows."
            )
        passages = np.repeat(np.arange(len(starts)), length)
        ledger = {"passage": passages, "member": passages % 2}
        ledgers[file] = pd.DataFrame(ledger, (starts[:, None] + np.arange(length)).ravel())
    return ledgers


def ledger_table(ledgers: Ledgers) -> pd.DataFrame | None:
    tables = [own.assign(file=file, line=own.index + 1) for file, own in ledgers.items()]
    return pd.concat(tables)[["file", "line", "passage", "member"]] if tables else None


def calibrate(
    target: AuditTarget, ledgers: Ledgers, workspace: Workspace
) -> tuple[list[CalibrationResult], dict[str, str]]:
    """Also why some detectors could not run."""
    listings = {sample.probe.file: sample.listing for sample in target.samples}
    texts = [text for file, own in listings.items() for text in _passages(own, ledgers[file])]
    (clean, reference), how = target.open_models(workspace, Log()), target.settings.calibration
    results, unavailable = [], dict[str, str]()
    for dose in [0, *sorted(set(how.doses))]:
        with progress.about(f"calibration, dose {dose}"):
            plan = Training(epochs=dose, batch_size=how.batch_size, learning_rate=how.learning_rate)
            model = clean
            if dose:
                model = clean.finetune(texts, name="planted", lora=how.lora, training=plan)
            found, reasons = _measure(target, ledgers, dose, model, reference or clean)
        results += found
        unavailable |= reasons
    return results, unavailable


def _passages(listing: Listing, ledger: pd.DataFrame) -> list[tuple[Prompt, str]]:
    """All of a passage is learned, but for its first id, which nothing predicts."""
    texts = []
    for lines in ledger[ledger["member"] == 1].groupby("passage").groups.values():
        opening, whole = listing.opening(lines[0]), "".join(f"{listing.line(i)}\n" for i in lines)
        texts.append((Prompt("", (opening,), ""), whole.removeprefix(opening)))
    return texts


def _measure(
    target: AuditTarget, ledgers: Ledgers, dose: int, model: LanguageModel, reference: LanguageModel
) -> tuple[list[CalibrationResult], dict[str, str]]:
    lines = {file: ledger.index.to_numpy() for file, ledger in ledgers.items()}
    probe_sets = [replace(each, positions=lines[each.probe.file]) for each in target.samples]
    seed = target.settings.seed
    answered, results, unavailable = ask(probe_sets, model), [], dict[str, str]()
    flagged = {result.probe for result in probe_results(answered) if result.flagged}
    for asked, each in zip(probe_sets, answered, strict=True):
        ledger, name = ledgers[asked.probe.file], asked.probe.name
        result = partial(CalibrationResult, dose=dose, probe=name)
        similarity = each.lines.loc[each.scored, "similarity"].to_numpy()
        own = _found(similarity, ledger.loc[each.scored], seed)
        for key, member in (("member_coverage", 1), ("non_member_coverage", 0)):
            own[key] = coverage(each, "exact", ledger.index[ledger["member"] == member]).coverage
        results.append(result(method=PROBE_METHOD, flagged=name in flagged, **own))
        pairs = asked.pairs(asked.positions)
        scores, reasons = score_pairs(target.detectors, pairs, model, reference)
        results += [result(method=by, **_found(scores[by], ledger, seed)) for by in scores]
        unavailable |= reasons
    return results, unavailable


def _found(scores: Floats, ledger: pd.DataFrame, seed: int) -> dict[str, Any]:
    members = ledger["member"].to_numpy()
    return {
        "members": int(members.sum()),
        "non_members": int((members == 0).sum()),
        **asdict(detection_score(scores, members, ledger["passage"].to_numpy(), seed)),
        "recall": recall_at_false_positives(scores, members),
    }
