"""The probes' part of an audit, as the records of its document."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from recbench.audits.target import AuditTarget
from recbench.detection.asking import MATCHES, ScoredProbeSet, blind_guesses
from recbench.detection.controls import controls_of
from recbench.detection.coverage import coverage
from recbench.detection.probe_set import ProbeSet, sample_lines
from recbench.detection.tiers import tiers_of
from recbench.metrics.seeds import holm

Records = list[dict[str, Any]]

_LEVEL = 0.05
_EXAMPLES = 4
_PLAIN = ("n", "failed", "coverage", "ci", "chance")


def probe_sets_of(target: AuditTarget) -> list[ProbeSet]:
    options, seed, probe_sets = target.settings.audit, target.settings.seed, []
    for probe, listing in target.files:
        positions = sample_lines(len(listing), options, seed, probe.file)
        for strategy in options.strategies:
            probe_set = ProbeSet(probe, listing, positions, strategy, target.called, options)
            probe_sets += [probe_set, *controls_of(probe_set, seed)]
    return probe_sets


def recall_records(target: AuditTarget, answered: list[ScoredProbeSet]) -> dict[str, Records]:
    plain = [each for each in answered if each.probe_set.control is None]
    return {
        "results": results(plain),
        "tiers": [record for each in plain for record in _tiers(each, target.data.events)],
        "controls": [record for each in plain for record in _controls(each, answered)],
        "guessers": _guessers(target),
        "examples": [record for each in plain for record in _examples(each)],
    }


def results(answered: list[ScoredProbeSet]) -> Records:
    return with_flags(
        [
            {
                **_about(each.probe_set, match=match),
                "file_rows": len(each.probe_set.listing),
                "asked": len(each.lines),
                **asdict(coverage(each, match)),
                "failures": each.lines["fault"].value_counts().to_dict(),
            }
            for each in answered
            for match in MATCHES
        ]
    )


def with_flags(records: Records) -> Records:
    """Holm's correction over all of them, so that asking more often finds nothing by luck."""
    adjusted = holm([record["p"] for record in records])
    return [
        record | {"p_adjusted": p, "flagged": p is not None and p < _LEVEL}
        for record, p in zip(records, adjusted, strict=True)
    ]


def replies_table(answered: list[ScoredProbeSet]) -> pd.DataFrame:
    """Every question with its reply. `line` counts a file's rows from 1."""
    tables = (
        pd.DataFrame(_about(each.probe_set, control=each.probe_set.control), each.lines.index)
        .assign(line=each.lines.index + 1)
        .join(each.lines)
        for each in answered
    )
    return pd.concat(tables, ignore_index=True)


def _about(probe_set: ProbeSet, **more: Any) -> dict[str, Any]:
    return {"probe": probe_set.probe.name, "strategy": probe_set.strategy, **more}


def _plain(answered: ScoredProbeSet, match: str, among: pd.Index | None = None) -> dict[str, Any]:
    found = coverage(answered, match, among)
    return {name: getattr(found, name) for name in _PLAIN}


def _tiers(answered: ScoredProbeSet, events: pd.DataFrame) -> Records:
    tiers = tiers_of(answered.probe_set, events)
    return [
        _about(answered.probe_set, match=match, tier=tier) | _plain(answered, match, lines)
        for match in MATCHES
        for tier, lines in tiers.items()
    ]


def _controls(real: ScoredProbeSet, answered: list[ScoredProbeSet]) -> Records:
    """A control and the real questions are compared on the lines that both have an answer for."""
    own = [
        each
        for each in answered
        if each.probe_set.control and _about(each.probe_set) == _about(real.probe_set)
    ]
    records = []
    for match in MATCHES:
        for control in own:
            both = control.scored.intersection(real.scored)
            records.append(
                _about(real.probe_set, match=match, control=control.probe_set.control)
                | _plain(control, match, both)
                | {"failed": len(control.lines) - len(both)}
                | {"real": coverage(real, match, both).coverage}
            )
    return records


def _guessers(target: AuditTarget) -> Records:
    return [
        {
            "probe": probe.name,
            "guesser": name,
            "coverage": float((guess == listing.table["answer"].astype(object)).mean()),
        }
        for probe, listing in target.files
        for name, guess in blind_guesses(probe, listing).items()
    ]


def _examples(answered: ScoredProbeSet) -> Records:
    """The first of the sample, which is in random order; not the best."""
    shown = answered.lines.head(_EXAMPLES)[["asked", "truth", "reply", *MATCHES]]
    return [_about(answered.probe_set) | line for line in shown.to_dict("records")]
