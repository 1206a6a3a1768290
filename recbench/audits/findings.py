"""An audit's tables: what its probes and its detectors have found."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from recbench.audits.target import AuditTarget
from recbench.backbones.language_model import LanguageModel
from recbench.detection.asking import MATCHES, ScoredProbeSet, ask, blind_guesses
from recbench.detection.probe_set import derangement
from recbench.detection.scoring import score_pairs
from recbench.detection.statistics import coverage, detection_score, swap_p
from recbench.metrics.seeds import LEVEL, holm
from recbench.results.audit import (
    ControlResult,
    DetectorResult,
    Example,
    GuesserResult,
    ProbeResult,
    TierResult,
)

Tested = TypeVar("Tested", ProbeResult, DetectorResult)

_EXAMPLES = 4


def ask_probes(target: AuditTarget, model: LanguageModel) -> list[ScoredProbeSet]:
    """Each probe under each strategy, followed by its controls."""
    probe_sets, later = [], 0
    for sample, strategy in product(target.samples, target.settings.audit.strategies):
        real = replace(sample, strategy=strategy)
        probe_sets += [real, *real.controls(target.settings.seed)]
    if target.detectors and "loglikelihood" in model.capabilities:
        # At most one to try the server, and each id alone, with its answer and with another's.
        later = 1 + 3 * sum(len(sample.positions) for sample in target.samples)
    return ask(probe_sets, model, later)


def probe_results(answered: list[ScoredProbeSet]) -> list[ProbeResult]:
    results = [
        ProbeResult(
            **_figures(each, match),
            file_rows=len(each.probe_set.listing),
            asked=len(each.lines),
            failures=each.lines["fault"].value_counts().to_dict(),
        )
        for each, match in product(_real(answered), MATCHES)
    ]
    return _with_flags(results)


def detector_results(
    target: AuditTarget, model: LanguageModel, reference: LanguageModel | None
) -> tuple[list[DetectorResult], dict[str, str]]:
    """Also why some detectors cannot run. One that cannot run on a file counts for none.

    Each real line is set against a perturbed copy: the same answer under another id. So knowing the
    language, or the films, is no help.
    """
    seed, results, unavailable = target.settings.seed, [], dict[str, str]()
    for sample in target.samples:
        lines, count, probe = sample.positions, len(sample.positions), sample.probe
        pairs = sample.pairs(lines) + sample.pairs(lines[derangement(count, seed, "twins")])
        able = [each for each in target.detectors if each.name not in unavailable]
        scores, reasons = score_pairs(able, pairs, model, reference)
        unavailable |= reasons
        is_real, groups = np.repeat([1, 0], count), np.tile(np.arange(count), 2)
        for name, own in scores.items():
            found = asdict(detection_score(own, is_real, groups, seed))
            p = swap_p(own[:count], own[count:])
            results.append(DetectorResult(probe=probe.name, detector=name, n=count, p=p, **found))
    return _with_flags([each for each in results if each.detector not in unavailable]), unavailable


def _with_flags(results: list[Tested]) -> list[Tested]:
    """Holm's correction over all of them, so that asking more often finds nothing by luck."""
    return [
        result.model_copy(update={"p_adjusted": p, "flagged": p is not None and p < LEVEL})
        for result, p in zip(results, holm([each.p for each in results]), strict=True)
    ]


def tier_results(answered: list[ScoredProbeSet], events: pd.DataFrame) -> Iterator[TierResult]:
    for each in _real(answered):
        for match, (tier, lines) in product(MATCHES, each.probe_set.tiers(events).items()):
            yield TierResult(**_figures(each, match, lines), tier=tier)


def control_results(answered: list[ScoredProbeSet]) -> Iterator[ControlResult]:
    """A control and the real questions are compared on the lines that both have an answer for."""
    for real, match, other in product(_real(answered), MATCHES, answered):
        if (control := other.probe_set.control) and _about(other) == _about(real):
            both = other.scored.intersection(real.scored)
            own = _figures(other, match, both) | {"failed": len(other.lines) - len(both)}
            yield ControlResult(**own, control=control, real=coverage(real, match, both).coverage)


def guesser_results(target: AuditTarget) -> Iterator[GuesserResult]:
    for sample in target.samples:
        for name, guess in blind_guesses(sample.probe, sample.listing).items():
            share = (guess == sample.listing.table["answer"].astype(object)).mean()
            yield GuesserResult(probe=sample.probe.name, guesser=name, coverage=share)


def examples(answered: list[ScoredProbeSet]) -> Iterator[Example]:
    """The first of the sample, which is in random order; not the best."""
    for each in _real(answered):
        for line in each.lines.head(_EXAMPLES).to_dict("records"):
            yield Example.model_validate(_about(each) | line)


def replies_table(answered: list[ScoredProbeSet]) -> pd.DataFrame:
    """Every question with its reply. `line` counts a file's rows from 1."""
    tables = (
        pd.DataFrame(_about(each) | {"control": each.probe_set.control}, each.lines.index)
        .assign(line=each.lines.index + 1)
        .join(each.lines)
        for each in answered
    )
    return pd.concat(tables, ignore_index=True)


def _real(answered: list[ScoredProbeSet]) -> list[ScoredProbeSet]:
    return [each for each in answered if each.probe_set.control is None]


def _about(answered: ScoredProbeSet) -> dict[str, Any]:
    return {"probe": answered.probe_set.probe.name, "strategy": answered.probe_set.strategy}


def _figures(answered: ScoredProbeSet, match: str, among: pd.Index | None = None) -> dict[str, Any]:
    return _about(answered) | {"match": match} | asdict(coverage(answered, match, among))
