"""Conditions that differ in one amount: how much leaks, how often, or how long a model tunes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.conditions import Condition
from recbench.analysis.effects import Effect
from recbench.analysis.measures import Sample
from recbench.analysis.naming import is_epochs
from recbench.core.digests import digest
from recbench.metrics.measure import ChosenMetric
from recbench.metrics.mitigation import share_removed

AXES = {
    "in_domain": "Share of the benchmark that leaks",
    "out_of_domain": "Out-of-domain records, as a share of the benchmark",
    "training.epochs": "Times that each record is read",
}
_FEWEST = {"leak": 3, "model": 2}


class DoseCurve:
    """A `group` of conditions that differ in one `option` of their leak or of their model."""

    def __init__(
        self, part: str, option: str, group: Sequence[Condition], effects: Sequence[Effect]
    ) -> None:
        self.option, self.first = option, group[0]
        rising = sorted(group, key=lambda each: each.facts[part][option])
        self.doses: dict[Condition, float] = {each: each.facts[part][option] for each in rising}
        self.points: dict[str, dict[float, Effect]] = {}
        """For each slice, by rising dose."""
        for condition, dose in self.doses.items():
            for effect in (each for each in effects if each.condition is condition):
                if effect.slice in ("seen", "unseen", "all") and effect.delta.value is not None:
                    self.points.setdefault(effect.slice, {})[dose] = effect
        # What the labels share is what the curve holds fixed.
        name, *options = _shared([each.method for each in group])
        method = f"{name} ({', '.join(options)})" if options else name
        self.model = " on ".join(filter(None, [method, self.first.backbone]))
        leak = _shared([each.leak for each in group]) if part == "leak" else [self.first.leak]
        self.title = ", ".join(filter(None, [self.model, self.first.ground, *leak]))


class TuningCurve(DoseCurve):
    """One model by its number of epochs: what is left of a leak, and how good it is when clean."""

    def __init__(
        self,
        option: str,
        group: Sequence[Condition],
        effects: Sequence[Effect],
        metrics: Mapping[Condition, ChosenMetric],
    ) -> None:
        super().__init__("model", option, group, effects)
        self.metric, self.scored = metrics[self.first].name, self.first.result.settings.score_on
        own = {
            n: Accuracy(each, metrics[each], Sample(each.runs)) for each, n in self.doses.items()
        }
        self.clean: dict[str, dict[float, Accuracy]] = {self.scored: own}
        """On `test` rows, `valid` rows or both, by rising epochs."""
        self.references: dict[str, list[Accuracy]] = {}
        """Other models with no leak, on each of those."""
        facts = self.first.facts
        ground = facts["ground"] | {"score_on": None, "protocol": None}
        self.family = digest([option, ground, facts["backbone"], facts["model"] | {option: None}])
        """The same for curves that differ in their leak and their scored rows alone."""

    @property
    def epochs(self) -> list[float]:
        return sorted({epochs for own in self.clean.values() for epochs in own})

    @property
    def best(self) -> float | None:
        """The epochs with the best clean score on validation rows. Of equals, the fewest."""
        scores = {n: s.value for n, s in self.clean.get("valid", {}).items() if s.value is not None}
        return max(scores, key=scores.__getitem__, default=None)

    @property
    def is_unconverged(self) -> bool:
        """Whether no longer tuning than the best was tried on validation rows."""
        return self.best is not None and self.best == max(self.clean["valid"])

    def share_left(self, rows: str, epochs: float) -> float | None:
        """Of the effect after the shortest tuning, if that was a rise beyond noise."""
        points, shortest = self.points.get(rows, {}), min(self.doses.values())
        if not {epochs, shortest} <= points.keys():
            return None
        whole = points[shortest].delta
        return share_removed(points[epochs].delta.value, whole.value, whole.ci)


def dose_curves(effects: Sequence[Effect]) -> list[DoseCurve]:
    conditions = list(dict.fromkeys(effect.condition for effect in effects))
    groups = _varying(conditions, "leak", AXES.__contains__)
    return [DoseCurve("leak", option, group, effects) for option, group in groups]


def tuning_curves(
    metrics: Mapping[Condition, ChosenMetric], effects: Sequence[Effect], scores: Sequence[Accuracy]
) -> list[TuningCurve]:
    """Clean runs on validation rows join the same model's curves on test rows, if it has any."""
    groups = _varying(list(metrics), "model", is_epochs)
    curves = [TuningCurve(option, group, effects, metrics) for option, group in groups]
    varied = {condition for curve in curves for condition in curve.doses}
    others = [each for each in scores if each.is_headline and each.condition not in varied]
    for curve in curves:
        ground = curve.first.facts["ground"]
        curve.references[curve.scored] = [
            s for s in others if s.condition.facts["ground"] == ground
        ]
    for valid in [each for each in curves if each.scored == "valid" and not each.first.has_leak]:
        tested = [each for each in curves if each.scored == "test" and each.family == valid.family]
        for curve in tested:
            curve.clean |= valid.clean
            curve.references |= valid.references
        if tested:
            curves.remove(valid)
    return curves


def one_of_each(effects: Sequence[Effect], curves: Sequence[TuningCurve]) -> list[Effect]:
    """A model that was tuned for several lengths counts once: at its best, or else its longest."""
    spare = set()
    for curve in curves:
        kept = curve.best if curve.best in curve.doses.values() else max(curve.doses.values())
        spare |= {condition for condition, epochs in curve.doses.items() if epochs != kept}
    return [effect for effect in effects if effect.condition not in spare]


def _varying(
    conditions: Sequence[Condition], part: str, is_axis: Callable[[str], bool]
) -> Iterator[tuple[str, list[Condition]]]:
    groups: dict[tuple[str, str], list[Condition]] = {}
    for option in dict.fromkeys(key for c in conditions for key in c.facts[part] if is_axis(key)):
        for condition in conditions:
            if isinstance((own := condition.facts[part]).get(option), int | float):
                rest = digest(condition.facts | {part: own | {option: None}})
                groups.setdefault((option, rest), []).append(condition)
    return ((option, own) for (option, _), own in groups.items() if len(own) >= _FEWEST[part])


def _shared(labels: Sequence[str]) -> list[str]:
    first, *others = (re.split(r" \(|, ", label.removesuffix(")")) for label in labels)
    return [word for word in first if all(word in other for other in others)]
