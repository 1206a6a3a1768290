"""The detectors' part of an audit: each real line against the same answer under another id."""

from dataclasses import asdict

import numpy as np

from recbench.audits.recall import Records, with_flags
from recbench.audits.target import AuditTarget
from recbench.backbones.endpoint.identity import Endpoint
from recbench.backbones.language_model import LanguageModel, MissingCapability
from recbench.core.arrays import Floats, Ints
from recbench.data.listings import Listing
from recbench.detection.controls import derangement
from recbench.detection.detection_score import detection_score, swap_p
from recbench.detection.detectors import DETECTORS, detector_scores
from recbench.detection.probe_set import sample_lines

Texts = list[tuple[str, str]]

_ONLY_CHAT = (
    "a chat endpoint gives no log-probabilities of a prompt's tokens. Some servers do with "
    "--set endpoint.api=completions."
)
_NO_LIKELIHOODS = "the endpoint gives no log-probabilities of a prompt's tokens."
_NEEDS = {
    "ratio": "it needs a model that has not seen the data: --set audit.reference=ID.",
    "min-k++": "an endpoint gives no log-probabilities of the whole vocabulary.",
}


def detector_records(
    target: AuditTarget, model: LanguageModel, reference: LanguageModel | None
) -> tuple[Records, dict[str, str]]:
    """Also why some detectors cannot run.

    A twin has the same words as its real line, so knowing the language, or the films, is no help.
    """
    if isinstance(target.model, Endpoint) and model.is_chat:
        return [], {f"{name} detector": _ONLY_CHAT for name in DETECTORS}
    options, seed, records = target.settings.audit, target.settings.seed, []
    for probe, listing in target.files:
        lines = sample_lines(len(listing), options, seed, probe.file)
        count, others = len(lines), lines[derangement(len(lines), seed, "twins")]
        texts = line_texts(listing, np.concatenate([lines, others]), np.tile(lines, 2))
        scores = score_texts(texts, model, reference, options.min_k)
        if not scores:
            return [], {f"{name} detector": _NO_LIKELIHOODS for name in DETECTORS}
        is_real, pairs = np.repeat([1, 0], count), np.tile(np.arange(count), 2)
        records += [
            {"probe": probe.name, "detector": name, "n": count}
            | asdict(detection_score(own, is_real, pairs, seed))
            | {"p": swap_p(own[:count], own[count:])}
            for name, own in scores.items()
        ]
    lacking = {f"{name} detector": why for name, why in _NEEDS.items() if name not in scores}
    return with_flags(records), lacking


def detector_requests(target: AuditTarget, model: LanguageModel) -> int:
    """At most: one to try the server, and each id alone, with its answer and with its twin's."""
    if not isinstance(target.model, Endpoint) or model.is_chat:
        return 0
    options, seed = target.settings.audit, target.settings.seed
    samples = (sample_lines(len(own), options, seed, probe.file) for probe, own in target.files)
    return 1 + 3 * sum(map(len, samples))


def line_texts(listing: Listing, ids: Ints, answers: Ints) -> Texts:
    """The ids of some lines, each with the answer of a line. Only the answer is scored."""
    pairs = zip(ids, answers, strict=True)
    return [(listing.opening(own), listing.written_answer(other)) for own, other in pairs]


def score_texts(
    texts: Texts, model: LanguageModel, reference: LanguageModel | None, share: float
) -> dict[str, Floats]:
    try:
        own = model.loglikelihood(texts)
    except MissingCapability:
        return {}
    return detector_scores(own, reference.loglikelihood(texts) if reference else None, share)
