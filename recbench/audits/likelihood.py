"""The detectors' part of an audit: each real line against the same answer under another id."""

from dataclasses import asdict

import numpy as np

from recbench.audits.recall import with_flags
from recbench.audits.target import AuditTarget
from recbench.backbones.language_model import LanguageModel
from recbench.core.arrays import Ints
from recbench.data.listings import Listing
from recbench.detection.controls import derangement
from recbench.detection.detection_score import detection_score, swap_p
from recbench.detection.scoring import Pairs, score_pairs
from recbench.results.audit import DetectorResult


def detector_results(
    target: AuditTarget, model: LanguageModel, reference: LanguageModel | None
) -> tuple[list[DetectorResult], dict[str, str]]:
    """Also why some detectors cannot run. One that cannot run on a file counts for none.

    A perturbed copy has the words of its real line, so knowing the language, or the films, is no
    help.
    """
    seed, results, unavailable = target.settings.seed, [], dict[str, str]()
    for probe, listing in target.files:
        lines = target.sample(probe, listing)
        count, others = len(lines), lines[derangement(len(lines), seed, "twins")]
        pairs = line_pairs(listing, np.concatenate([lines, others]), np.tile(lines, 2))
        able = [each for each in target.detectors if each.name not in unavailable]
        scores, reasons = score_pairs(able, pairs, model, reference)
        unavailable |= reasons
        is_real, groups = np.repeat([1, 0], count), np.tile(np.arange(count), 2)
        for name, own in scores.items():
            found = asdict(detection_score(own, is_real, groups, seed))
            p = swap_p(own[:count], own[count:])
            results.append(DetectorResult(probe=probe.name, detector=name, n=count, p=p, **found))
    return with_flags([each for each in results if each.detector not in unavailable]), unavailable


def likelihood_requests(target: AuditTarget, model: LanguageModel) -> int:
    """At most: one to try the server, and each id alone, with its answer and with another's."""
    if not (target.detectors and "loglikelihood" in model.capabilities):
        return 0
    return 1 + 3 * sum(len(target.sample(*file)) for file in target.files)


def line_pairs(listing: Listing, ids: Ints, answers: Ints) -> Pairs:
    """The ids of some lines, each with the answer of a line. Only the answer is scored."""
    pairs = zip(ids, answers, strict=True)
    return [(listing.opening(own), listing.written_answer(other)) for own, other in pairs]
