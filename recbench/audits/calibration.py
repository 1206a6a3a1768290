"""Planting a known leak of raw lines, to measure how well each probe and detector finds it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbench.audits.likelihood import line_texts, score_texts
from recbench.audits.recall import Records, results
from recbench.audits.target import AuditTarget
from recbench.backbones.backbone import Backbone
from recbench.backbones.language_model import LanguageModel
from recbench.backbones.prompt import Prompt
from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.errors import InputError
from recbench.data.listings import Listing
from recbench.detection.asking import ScoredProbeSet, ask
from recbench.detection.coverage import coverage
from recbench.detection.detection_score import recall_at_false_positives, detection_score
from recbench.detection.probe_set import ProbeSet
from recbench.training.plan import Training

Ledgers = dict[str, pd.DataFrame]
"""For each file: `passage` and `member` of the lines that take part, indexed by position."""

_FEWEST_PASSAGES = 6


@dataclass(frozen=True)
class Calibration:
    records: Records
    ledger: pd.DataFrame


def draw_ledgers(target: AuditTarget) -> Ledgers:
    """Whole passages leak by lot, so members and non-members come from one distribution."""
    settings = target.settings
    ledgers: Ledgers = {}
    length, rows = settings.calibration.passage, settings.calibration.rows
    for probe, listing in target.files:
        starts = np.arange(settings.audit.examples, len(listing) - length + 1, length)
        starts = generator(settings.seed, "planted", probe.file).permutation(starts)
        starts = starts if rows == "all" else starts[: rows // length]
        if len(starts) < _FEWEST_PASSAGES:
            raise InputError(
                f"Only {len(starts)} passages of {probe.file} would take part in the calibration. "
                "Lower calibration.passage, or raise calibration.rows."
            )
        passages = np.repeat(np.arange(len(starts)), length)
        ledger = {"passage": passages, "member": passages % 2}
        ledgers[probe.file] = pd.DataFrame(ledger, (starts[:, None] + np.arange(length)).ravel())
    return ledgers


def calibrate(target: AuditTarget, ledgers: Ledgers, stages: Path, replies: Path) -> Calibration:
    clean, settings = target.model, target.settings
    assert isinstance(clean, Backbone)
    listings = {probe.file: listing for probe, listing in target.files}
    texts = [text for file, own in listings.items() for text in _passages(own, ledgers[file])]
    model, how, records = target.open(clean, replies), settings.calibration, []
    reference = target.open(target.reference, replies) if target.reference else model
    for dose in [0, *sorted(set(how.doses))]:
        with progress.about(f"calibration, dose {dose}"):
            training = Training(
                epochs=dose, batch_size=how.batch_size, learning_rate=how.learning_rate
            )
            tuned = model
            if dose:
                tuned = model.finetune(texts, name="planted", lora=how.lora, training=training)
            found = _measure(target, ledgers, tuned, reference)
        records += [{"dose": dose, **record} for record in found]
    tables = (own.assign(file=file, line=own.index + 1) for file, own in ledgers.items())
    return Calibration(records, pd.concat(tables)[["file", "line", "passage", "member"]])


def _passages(listing: Listing, ledger: pd.DataFrame) -> list[tuple[Prompt, str]]:
    """All of a passage is learned, but for its first id, which nothing predicts."""
    texts = []
    for lines in ledger[ledger["member"] == 1].groupby("passage").groups.values():
        opening, whole = listing.opening(lines[0]), "".join(f"{listing.line(i)}\n" for i in lines)
        texts.append((Prompt("", (opening,), ""), whole.removeprefix(opening)))
    return texts


def _measure(
    target: AuditTarget, ledgers: Ledgers, model: LanguageModel, reference: LanguageModel
) -> Records:
    options, seed = target.settings.audit, target.settings.seed
    wording = options.strategies[0], target.called, options
    probe_sets = [
        ProbeSet(probe, listing, ledgers[probe.file].index.to_numpy(), *wording)
        for probe, listing in target.files
    ]
    answered = ask(probe_sets, model)
    flagged = {result["probe"] for result in results(answered) if result["flagged"]}
    records = []
    for each in answered:
        probe_set, ledger = each.probe_set, ledgers[each.probe_set.probe.file]
        name, similarity = (
            probe_set.probe.name,
            each.lines.loc[each.scored, "similarity"].to_numpy(),
        )
        records.append(
            {"probe": name, "method": "probe"}
            | _found(similarity, ledger.loc[each.scored], seed)
            | _coverages(each, ledger)
            | {"flagged": name in flagged}
        )
        texts = line_texts(probe_set.listing, probe_set.positions, probe_set.positions)
        records += [
            {"probe": name, "method": detector} | _found(scores, ledger, seed)
            for detector, scores in score_texts(texts, model, reference, options.min_k).items()
        ]
    return records


def _found(scores: Floats, ledger: pd.DataFrame, seed: int) -> dict[str, Any]:
    members = ledger["member"].to_numpy()
    return {
        "members": int(members.sum()),
        "non_members": int((members == 0).sum()),
        **asdict(detection_score(scores, members, ledger["passage"].to_numpy(), seed)),
        "recall": recall_at_false_positives(scores, members),
    }


def _coverages(answered: ScoredProbeSet, ledger: pd.DataFrame) -> dict[str, float | None]:
    return {
        name: coverage(answered, "exact", ledger.index[ledger["member"] == member]).coverage
        for name, member in (("member_coverage", 1), ("non_member_coverage", 0))
    }
