"""What a reader must know beside a report's figures."""

import re
from collections import Counter
from collections.abc import Iterator

from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited
from recbench.analysis.conditions import Condition
from recbench.core.grouping import group_by
from recbench.core.notes import DOUBTS, WARNING
from recbench.metrics.seeds import CLAIM_SEEDS
from recbench.reporting.blocks import Block, asides, folded
from recbench.reporting.formatting import counted, listed, named
from recbench.reporting.methods.rows import used_data
from recbench.reporting.sharing import shareable
from recbench.reporting.views.evaluation import candidates
from recbench.reporting.views.notes import LARGE_MODEL, notes_that_apply
from recbench.results.evaluation import EvalResult

_MOST_NAMED = 3
_COUNT = re.compile(r"(?<!\S)(\d+(?:,\d{3})*)(?= )")
_USUAL_SCORING = {"Scored rows": "test", "Scored users": "all", "Candidates": "all items"}
_HEADINGS = {"backbone": "Backbone", "adapter": "Adapter", "channel": "Channel"}
_UNKNOWN_ROWS = "recbench cannot know which rows an adapter was trained on."


def notes(analysis: Analysis) -> list[str]:
    found = [*_gaps(analysis), _ground(analysis), *_slices(analysis)]
    found += _notes_of_runs(analysis)
    return list(dict.fromkeys([*found, *_notes_of_audits(analysis.audited, found)]))


def page_notes(analysis: Analysis) -> list[Block]:
    """If many notes are about some runs only, they are folded, but for those that warn."""
    said = notes(analysis)
    minor = [n for n in said if n.startswith("For ") and not any(w in n for w in DOUBTS)]
    minor = minor if len(minor) > _MOST_NAMED else []
    about = [study.about for study in analysis.studies.values()]
    shown = [*about, *(note for note in said if note not in minor)]
    return [*asides(shown), folded(f"{len(minor)} notes on some of the runs", *asides(minor))]


def scope(analysis: Analysis) -> list[str]:
    """The least that a table needs when it stands alone."""
    results = (condition.result for condition in analysis.conditions)
    is_quick = any(r.settings.preset == "quick" and r.backbone and r.channel for r in results)
    doubts = [LARGE_MODEL] * is_quick + [_UNKNOWN_ROWS] * any(r.adapter for r in analysis.results)
    said = [_ground(analysis), *_slices(analysis), *doubts, *warnings(analysis)]
    return shareable(said, analysis)


def warnings(analysis: Analysis) -> Iterator[str]:
    """What stands before the verdict, and in every caption."""
    if unsound := [each.title for each in analysis.conditions if each.ignored_backbone]:
        yield (
            f"{WARNING}: {listed(unsound)} did not use the dirty backbone. Those runs say nothing "
            "about the leak, and their effects are left out. A model must reach its arm's weights "
            "through self.context.llm."
        )
    counts = [len(each.runs) for each in analysis.conditions if each.has_leak]
    counts += [each.seeds for each in analysis.mitigations]
    if counts and min(counts) < CLAIM_SEEDS:
        start = "This is" if max(counts) < CLAIM_SEEDS else "In part, this is"
        seeds = counted(min(counts), "seed")
        yield f"{start} a first look, from {seeds}. A claim needs {CLAIM_SEEDS}."


def metric_title(metric: str, analysis: Analysis) -> str:
    return named(metric) + " (lower is better)" * (metric in analysis.lower_is_better)


def _ground(analysis: Analysis) -> str:
    results = analysis.results
    sentences = [f"Data: {listed(dict.fromkeys(map(used_data, results)))}."]
    for key, heading in _HEADINGS.items():
        if names := dict.fromkeys(filter(None, (getattr(each, key, None) for each in results))):
            sentences.append(f"{heading}: {listed(names)}.")
    scorings = [_scoring(each.result) for each in analysis.conditions]
    for heading, usual in _USUAL_SCORING.items():
        ways = dict.fromkeys(own[heading] or usual for own in scorings if heading in own)
        if ways.keys() - {usual}:
            sentences.append(f"{heading}: {' or '.join(ways)}.")
    return " ".join(sentences)


def _scoring(result: EvalResult) -> dict[str, str | None]:
    """None stands for the usual way."""
    task = result.settings.task
    ways = {
        "Scored rows": "validation" if result.settings.score_on == "valid" else None,
        "Scored users": f"a sample of up to {task.users:,}" if task.users else None,
    }
    return ways | ({"Candidates": candidates(task)} if result.ranks else {})


def _slices(analysis: Analysis) -> list[str]:
    samples = (score.condition.result.settings.sample for score in analysis.accuracy)
    sizes = dict.fromkeys(f"{s.users:,} users and at most {s.items:,} items" for s in samples if s)
    return [f"Scores on the slice of {size} do not hold for the whole data." for size in sizes]


def _gaps(analysis: Analysis) -> Iterator[str]:
    runs = analysis.runs
    if failed := sum(len(study.failed) for study in analysis.studies.values()):
        yield f"Failed, and missing from every figure: {counted(failed, 'cell')}."
    for metric, reason in analysis.left_out.items():
        yield f"Left out: the runs' metric {metric}. {reason}"
    if replaced := sum(condition.replaced for condition in analysis.conditions):
        yield f"Left out for a later one of the same settings: {counted(replaced, 'run')}."
    if bare := sum("item_train_rows" not in run.table for run in runs):
        yield f"Stored without what slices by popularity need: {counted(bare, 'run')}."
    if len({run.result.device for run in runs}) > 1:
        yield "The runs come from several devices or thread counts, which round differently."
    for condition in analysis.conditions:
        given = [run.result.ready_backbone for run in condition.runs]
        if all(given) and len({each.revision for each in given if each}) < len(given):
            yield (
                f"Under {condition.setting}, seeds share a dirty backbone, so the intervals do not "
                "cover the luck of its leak."
            )


def _notes_of_runs(analysis: Analysis) -> Iterator[str]:
    """Each with the leaks, models or seeds that it is about."""
    conditions = analysis.conditions
    moved = {e.condition for e in analysis.headlines if e.slice in ("seen", "all") and e.is_clear}
    results = [(run.result, each in moved) for each in conditions for run in each.runs]
    applying = [(result.model, notes_that_apply(result, clear)) for result, clear in results]
    worded = _with_ranges(_without_model_names(applying))
    runs = list(zip((_names(c, seed) for c in conditions for seed in c.seeds), worded, strict=True))
    for note in dict.fromkeys(note for said in worded for note in said):
        own = [names for names, said in runs if note in said]
        others = [names for names, said in runs if note not in said]
        if not others:
            yield note
            continue
        ways = zip(zip(*own, strict=True), zip(*others, strict=True), strict=True)
        names = dict.fromkeys(next(with_it for with_it, rest in ways if not {*with_it} & {*rest}))
        yield f"For {_some_runs(own) if len(names) > _MOST_NAMED else listed(names)}: {note}"


def _some_runs(runs: list[list[str]]) -> str:
    """With their settings or their models, whichever are fewer, if those can be named."""
    settings, models, *_ = map(dict.fromkeys, zip(*runs, strict=True))
    word, names = ("under", settings) if len(settings) < len(models) else ("of", models)
    return "some runs" if len(names) > _MOST_NAMED else f"some runs {word} {listed(names)}"


def _without_model_names(runs: list[tuple[str, list[str]]]) -> list[list[str]]:
    """What several models' notes say alike, but for their names, is then said once."""
    general = [{n: n.replace(f" {model} ", " the model ") for n in said} for model, said in runs]
    wordings = Counter({old: new for own in general for old, new in own.items()}.values())
    return [[new if wordings[new] > 1 else old for old, new in own.items()] for own in general]


def _with_ranges(runs: list[list[str]]) -> list[list[str]]:
    """Many notes that differ only in their counts become one. A few stay as they are.

    >>> _with_ranges([[f"{n} of 2,000 ids collide."] for n in ("90", "1,100", "7", "12")])[0]
    ['7 to 1,100 of 2,000 ids collide.']
    >>> _with_ranges([["1 is lost."], ["2 is lost."]])
    [['1 is lost.'], ['2 is lost.']]
    """
    parts = {note: _COUNT.split(note) for said in runs for note in said}
    pooled: dict[str, str] = {}
    for alike in group_by(parts, lambda note: tuple(parts[note][::2])).values():
        if len(alike) > _MOST_NAMED:
            # Without leading zeros, a shorter count is a smaller one.
            columns = zip(*(parts[note] for note in alike), strict=True)
            rising = (sorted(own, key=lambda text: (len(text), text)) for own in columns)
            text = "".join(" to ".join(dict.fromkeys([own[0], own[-1]])) for own in rising)
            pooled |= dict.fromkeys(alike, text)
    return [[pooled.get(note, note) for note in said] for said in runs]


def _notes_of_audits(audits: list[Audited], said: list[str]) -> Iterator[str]:
    """Without those that were `said` of all runs, and hold for all audits too."""
    for note in dict.fromkeys(note for audit in audits for note in audit.result.notes):
        own = [audit.name for audit in audits if note in audit.result.notes]
        about = "all audits" if len(own) == len(audits) else listed(dict.fromkeys(own))
        is_general = len(audits) == 1 or (note in said and len(own) == len(audits))
        yield note if is_general else f"For {about}: {note}"


def _names(condition: Condition, seed: int) -> list[str]:
    """Ways to name a run, from the widest to the one that no other run shares."""
    return [condition.setting, condition.model, condition.title, f"{condition.title}, seed {seed}"]
