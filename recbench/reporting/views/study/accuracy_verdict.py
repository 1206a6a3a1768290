"""What the runs that have no leak show, in sentences."""

from collections.abc import Iterator, Sequence

from recbench.analysis.accuracy import Accuracy, headlines_by_setting
from recbench.core.digests import digest
from recbench.reporting.shares import between
from recbench.reporting.wording import level, listed, named

_NAMED_ONE_BY_ONE = 3


def accuracy_points(accuracy: Sequence[Accuracy]) -> list[tuple[str, list[str]]]:
    settings = headlines_by_setting(accuracy)
    found = [
        (f"Accuracy, {setting}", [_levels(own), *_against_baselines(own)])
        for setting, own in settings.items()
    ]
    splits = list(_across_splits([own[0] for own in settings.values()]))
    return [*found, *([("The split", splits)] if splits else [])]


def _levels(scores: list[Accuracy]) -> str:
    def stated(score: Accuracy) -> str:
        value, ci = level(score.value, score.metric), between(score.ci, score.metric)
        return f"{value} ({ci}) for {score.condition.model}"

    metric = named(scores[0].metric)
    if len(scores) <= _NAMED_ONE_BY_ONE:
        return f"{metric} is {listed(map(stated, scores))}."
    lowest, *_, highest = sorted(scores, key=lambda score: score.value or 0)
    return f"{metric} runs from {stated(lowest)} to {stated(highest)}."


def _against_baselines(scores: list[Accuracy]) -> Iterator[str]:
    for baseline in dict.fromkeys(score.baseline_name for score in scores):
        tested = [s for s in scores if s.baseline_name == baseline and s.p_holm is not None]
        kinds: dict[str, list[Accuracy]] = {"higher": [], "lower": [], "not clearly different": []}
        for score in tested:
            side = "higher" if (score.lead.value or 0) > 0 else "lower"
            kinds[side if score.is_clear else "not clearly different"].append(score)
        if tested:
            clauses = (f"{kind} for {_models(own)}" for kind, own in kinds.items() if own)
            trivial = level(tested[0].baseline, tested[0].metric)
            yield f"Against {baseline}'s {trivial}, it is {'; '.join(clauses)}."


def _models(scores: list[Accuracy]) -> str:
    backbones: dict[str, list[str]] = {}
    for model, _, backbone in (score.condition.model.partition(" on ") for score in scores):
        backbones.setdefault(model, []).extend(filter(None, [backbone]))
    return listed(f"{m} (on {listed(own)})" if own else m for m, own in backbones.items())


def _across_splits(scores: list[Accuracy]) -> Iterator[str]:
    alike: dict[str, list[Accuracy]] = {}
    for score in scores:
        ground = score.condition.facts["ground"]
        rest = {k: v for k, v in ground.items() if not k.startswith(("split.", "protocol"))}
        alike.setdefault(digest([rest, score.baseline_name]), []).append(score)
    for first, *others in (own for own in alike.values() if len(own) > 1):
        values = (f"{level(s.baseline, s.metric)} ({s.setting})" for s in (first, *others))
        yield (
            f"With only the split changed, {first.baseline_name}'s {named(first.metric)} is "
            f"{listed(values)}."
        )
