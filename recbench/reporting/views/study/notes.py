"""What a reader must know beside a report's figures."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited
from recbench.analysis.conditions import Condition
from recbench.metrics.seeds import CLAIM_SEEDS
from recbench.reporting.wording import counted, listed

_MOST_NAMED = 3
_POSITIVE_CONTROL = "The quick preset is a positive control, and no estimate for a large model."


def notes(analysis: Analysis) -> list[str]:
    found = [*_gaps(analysis), _ground(analysis), *_slices(analysis)]
    found += [*_notes_of_runs(analysis.conditions), *_notes_of_audits(analysis.audited)]
    return list(dict.fromkeys(found))


def scope(analysis: Analysis) -> list[str]:
    """The least that a table needs when it stands alone."""
    shown = [each.names() for each in analysis.conditions]
    is_control = any(e["preset"] == "quick" and e["backbone"] and e["channel"] for e in shown)
    control = [_POSITIVE_CONTROL] * is_control
    return [_ground(analysis), *_slices(analysis), *control, *first_look(analysis)]


def first_look(analysis: Analysis) -> list[str]:
    counts = [len(each.runs) for each in analysis.conditions if each.has_leak]
    counts += [each.seeds for each in analysis.mitigations]
    if not counts or min(counts) >= CLAIM_SEEDS:
        return []
    start = "This is" if max(counts) < CLAIM_SEEDS else "In part, this is"
    return [
        f"{start} a first look, from {counted(min(counts), 'seed')}. A claim needs {CLAIM_SEEDS}."
    ]


def _ground(analysis: Analysis) -> str:
    sentences = []
    for key, heading in {"dataset": "Data", "backbone": "Backbone", "channel": "Channel"}.items():
        if names := dict.fromkeys(filter(None, (each.get(key) for each in analysis.documents))):
            sentences.append(f"{heading}: {listed(names)}.")
    return " ".join(sentences)


def _slices(analysis: Analysis) -> list[str]:
    grounds = (score.condition.facts["ground"] for score in analysis.accuracy)
    sizes = dict.fromkeys(
        f"{own['sample.users']:,} users and at most {own['sample.items']:,} items"
        for own in grounds
        if "sample.users" in own
    )
    return [f"Scores on the slice of {size} do not hold for the whole data." for size in sizes]


def _gaps(analysis: Analysis) -> Iterator[str]:
    runs = [run for condition in analysis.conditions for run in condition.runs]
    if failed := sum(len(study.document["failed"]) for study in analysis.studies):
        yield f"Failed, and missing from every figure: {counted(failed, 'cell')}."
    if replaced := sum(map(_replaced, analysis.conditions)):
        yield f"Left out for a later one of the same settings: {counted(replaced, 'run')}."
    if bare := sum("item_train_rows" not in run.table for run in runs):
        yield f"Stored without what slices by popularity need: {counted(bare, 'run')}."
    if len({run.document["device"] for run in runs}) > 1:
        yield "The runs come from several devices or thread counts, which round differently."
    for condition in analysis.conditions:
        given = [run.document.get("ready_backbone") for run in condition.runs]
        if all(given) and len({each["revision"] for each in given if each}) < len(given):
            yield (
                f"Under {condition.setting}, seeds share a dirty backbone, so the intervals do not "
                "cover the luck of its leak."
            )


def _replaced(condition: Condition) -> int:
    """A run whose scores a later one repeats is no loss."""
    scores = {run.document["seed"]: run.table[["clean", "dirty"]] for run in condition.runs}
    return sum(
        not run.table[["clean", "dirty"]].equals(scores[run.document["seed"]])
        for run in condition.stored
    )


def _notes_of_runs(conditions: list[Condition]) -> Iterator[str]:
    """Each with the leaks, models or seeds that it is about."""
    runs = [(condition, run.document) for condition in conditions for run in condition.runs]
    worded = _without_model_names([document for _, document in runs])
    runs = [(c, run | {"notes": own}) for (c, run), own in zip(runs, worded, strict=True)]
    for note in dict.fromkeys(note for _, document in runs for note in document["notes"]):
        own = [_names(c, run["seed"]) for c, run in runs if note in run["notes"]]
        others = [_names(c, run["seed"]) for c, run in runs if note not in run["notes"]]
        if not others:
            yield note
            continue
        ways = zip(zip(*own, strict=True), zip(*others, strict=True), strict=True)
        names = dict.fromkeys(next(with_it for with_it, rest in ways if not {*with_it} & {*rest}))
        yield f"For {'some runs' if len(names) > _MOST_NAMED else listed(names)}: {note}"


def _without_model_names(runs: list[dict[str, Any]]) -> list[list[str]]:
    """What several models' notes say alike, but for their names, is then said once."""
    general = [
        {n: n.replace(f" {run['model']} ", " the model ") for n in run["notes"]} for run in runs
    ]
    wordings = Counter({old: new for own in general for old, new in own.items()}.values())
    return [[new if wordings[new] > 1 else old for old, new in own.items()] for own in general]


def _notes_of_audits(audits: list[Audited]) -> Iterator[str]:
    for note in dict.fromkeys(note for audit in audits for note in audit.document["notes"]):
        own = [audit.name for audit in audits if note in audit.document["notes"]]
        about = "all audits" if len(own) == len(audits) else listed(dict.fromkeys(own))
        yield note if len(audits) == 1 else f"For {about}: {note}"


def _names(condition: Condition, seed: int) -> list[str]:
    """Ways to name a run, from the widest to the one that no other run shares."""
    both = f"{condition.model} under {condition.setting}"
    return [condition.setting, condition.model, both, f"{both}, seed {seed}"]
