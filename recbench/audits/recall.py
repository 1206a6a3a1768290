"""The probes' part of an audit."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import product
from typing import Any, TypeVar

import pandas as pd

from recbench.audits.target import AuditTarget
from recbench.detection.asking import MATCHES, ScoredProbeSet, blind_guesses
from recbench.detection.controls import controls_of
from recbench.detection.coverage import coverage
from recbench.detection.probe_set import ProbeSet
from recbench.detection.tiers import tiers_of
from recbench.metrics.seeds import holm
from recbench.results.audit import (
    ControlResult,
    DetectorResult,
    Example,
    GuesserResult,
    ProbeResult,
    TierResult,
)

Tested = TypeVar("Tested", ProbeResult, DetectorResult)

_LEVEL = 0.05
_EXAMPLES = 4


def probe_sets_of(target: AuditTarget) -> list[ProbeSet]:
    options, probe_sets = target.settings.audit, []
    for file, strategy in product(target.files, options.strategies):
        real = ProbeSet(*file, target.sample(*file), strategy, target.called, options)
        probe_sets += [real, *controls_of(real, target.settings.seed)]
    return probe_sets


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
    return with_flags(results)


def with_flags(results: list[Tested]) -> list[Tested]:
    """Holm's correction over all of them, so that asking more often finds nothing by luck."""
    return [
        result.model_copy(update={"p_adjusted": p, "flagged": p is not None and p < _LEVEL})
        for result, p in zip(results, holm([each.p for each in results]), strict=True)
    ]


def tier_results(answered: list[ScoredProbeSet], events: pd.DataFrame) -> Iterator[TierResult]:
    for each in _real(answered):
        for match, (tier, lines) in product(MATCHES, tiers_of(each.probe_set, events).items()):
            yield TierResult(**_figures(each, match, lines), tier=tier)


def control_results(answered: list[ScoredProbeSet]) -> Iterator[ControlResult]:
    """A control and the real questions are compared on the lines that both have an answer for."""
    for real, match, other in product(_real(answered), MATCHES, answered):
        if (control := other.probe_set.control) and _about(other) == _about(real):
            both = other.scored.intersection(real.scored)
            own = _figures(other, match, both) | {"failed": len(other.lines) - len(both)}
            yield ControlResult(**own, control=control, real=coverage(real, match, both).coverage)


def guesser_results(target: AuditTarget) -> Iterator[GuesserResult]:
    for probe, listing in target.files:
        for name, guess in blind_guesses(probe, listing).items():
            share = (guess == listing.table["answer"].astype(object)).mean()
            yield GuesserResult(probe=probe.name, guesser=name, coverage=share)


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
