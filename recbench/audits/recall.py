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


def quizzes_of(target: AuditTarget) -> list[ProbeSet]:
    options, seed, quizzes = target.settings.audit, target.settings.seed, []
    for probe, listing in target.files:
        positions = sample_lines(len(listing), options, seed, probe.file)
        for strategy in options.strategies:
            quiz = ProbeSet(probe, listing, positions, strategy, target.called, options)
            quizzes += [quiz, *controls_of(quiz, seed)]
    return quizzes


def recall_records(target: AuditTarget, marked: list[ScoredProbeSet]) -> dict[str, Records]:
    plain = [each for each in marked if each.quiz.control is None]
    return {
        "results": results(plain),
        "tiers": [record for each in plain for record in _tiers(each, target.data.events)],
        "controls": [record for each in plain for record in _controls(each, marked)],
        "guessers": _guessers(target),
        "examples": [record for each in plain for record in _examples(each)],
    }


def results(marked: list[ScoredProbeSet]) -> Records:
    return with_flags(
        [
            {
                **_about(each.quiz, match=match),
                "file_rows": len(each.quiz.listing),
                "asked": len(each.lines),
                **asdict(coverage(each, match)),
                "failures": each.lines["fault"].value_counts().to_dict(),
            }
            for each in marked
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


def replies_table(marked: list[ScoredProbeSet]) -> pd.DataFrame:
    """Every question with its reply. `line` counts a file's rows from 1."""
    tables = (
        pd.DataFrame(_about(each.quiz, control=each.quiz.control), each.lines.index)
        .assign(line=each.lines.index + 1)
        .join(each.lines)
        for each in marked
    )
    return pd.concat(tables, ignore_index=True)


def _about(quiz: ProbeSet, **more: Any) -> dict[str, Any]:
    return {"probe": quiz.probe.name, "strategy": quiz.strategy, **more}


def _plain(marked: ScoredProbeSet, match: str, among: pd.Index | None = None) -> dict[str, Any]:
    found = coverage(marked, match, among)
    return {name: getattr(found, name) for name in _PLAIN}


def _tiers(marked: ScoredProbeSet, events: pd.DataFrame) -> Records:
    tiers = tiers_of(marked.quiz, events)
    return [
        _about(marked.quiz, match=match, tier=tier) | _plain(marked, match, lines)
        for match in MATCHES
        for tier, lines in tiers.items()
    ]


def _controls(real: ScoredProbeSet, marked: list[ScoredProbeSet]) -> Records:
    """A control and the real quiz are compared on the lines that both have an answer for."""
    own = [each for each in marked if each.quiz.control and _about(each.quiz) == _about(real.quiz)]
    records = []
    for match in MATCHES:
        for control in own:
            both = control.scored.intersection(real.scored)
            records.append(
                _about(real.quiz, match=match, control=control.quiz.control)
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


def _examples(marked: ScoredProbeSet) -> Records:
    """The first of the sample, which is in random order; not the best."""
    shown = marked.lines.head(_EXAMPLES)[["asked", "truth", "reply", *MATCHES]]
    return [_about(marked.quiz) | line for line in shown.to_dict("records")]
