"""The metrics of a report's main table. Choosing them changes no other figure of the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.conditions import Condition
from recbench.analysis.effects import EXPOSURE, Effect, correct, measure_effects
from recbench.analysis.measures import Asked, Sample, suited_metrics, usual_metrics
from recbench.core.errors import InputError
from recbench.core.registry import Registry
from recbench.metrics.measure import ChosenMetric


@dataclass
class Column:
    """One metric for the table's conditions: their `effects` under leaks, or else their scores."""

    metric: str
    wanted: dict[Condition, ChosenMetric] = field(default_factory=dict)
    """Where the user asked for it."""
    effects: list[Effect] = field(default_factory=list)
    """By exposure. They are one family for Holm's correction."""
    scores: list[Accuracy] = field(default_factory=list)
    new_effects: list[Effect] = field(default_factory=list)
    new_scores: list[Accuracy] = field(default_factory=list)
    """Those that the rest of the report lacks."""

    def fill(self, effects: Sequence[Effect], scores: Sequence[Accuracy]) -> None:
        """Take what the report has measured, and measure the rest."""
        # Copies, since a new effect would raise the corrected p-values of the report's own.
        self.effects = [replace(each) for each in effects if each.metric == self.metric]
        self.scores = [each for each in scores if each.metric == self.metric]
        known = {each.condition for own in (self.effects, self.scores) for each in own}
        for condition, metric in self.wanted.items():
            if condition in known:
                continue
            if condition.has_leak:
                found = measure_effects(condition, [metric], {})
                self.new_effects += [each for each in found if each.family == EXPOSURE]
            else:
                self.new_scores.append(Accuracy(condition, metric, Sample(condition.runs)))
        self.effects += self.new_effects
        self.scores += self.new_scores
        correct(self.effects)


def usual_columns(
    conditions: Sequence[Condition], asked: Asked, further: Mapping[Condition, list[ChosenMetric]]
) -> list[Column]:
    """The usual metrics, and then those that were added to the report."""
    names = [name for condition in conditions for name in usual_metrics(condition)]
    added = [metric for condition in conditions for metric in further[condition]]
    names += [
        each.name for name in asked for each in added if name in (each.name, each.plugin.name)
    ]
    return list(map(Column, dict.fromkeys(names)))


def chosen_columns(
    given: Iterable[str],
    conditions: Sequence[Condition],
    asked: Asked,
    further: Mapping[str, ChosenMetric],
    registry: Registry,
) -> list[Column]:
    """Each of `given` holds names in any letter case, with commas between them."""
    known, columns = [*asked, *registry.of_kind("metric")], dict[str, Column]()
    for word in (word.strip() for entry in given for word in entry.split(",")):
        if not word:
            raise InputError("A column has no name. Name metrics, as in HR@10,nDCG@10.")
        stem, at, cutoff = word.partition("@")
        name = _spelling(word, known) or (_spelling(stem, known) or stem) + at + cutoff
        for condition, metric in suited_metrics(name, asked, conditions, further, registry):
            columns.setdefault(metric.name, Column(metric.name)).wanted[condition] = metric
    return list(columns.values())


def _spelling(word: str, known: Sequence[str]) -> str | None:
    alike = [name for name in known if name.casefold() == word.casefold()]
    return word if word in alike else next(iter(alike), None)
