"""The scores of runs that have no leak, each with an interval over users and seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recbench.analysis.conditions import Condition
from recbench.analysis.effects import level_of, score_interval
from recbench.analysis.grouping import Tested, group_by
from recbench.analysis.measures import Sample, usual_metrics
from recbench.metrics.measure import ChosenMetric
from recbench.metrics.results import Interval
from recbench.metrics.seeds import Estimate, over_seeds
from recbench.tasks.listed import FATES


@dataclass(frozen=True)
class Accuracy(Tested):
    condition: Condition
    metric: str
    value: float | None
    ci: Interval | None
    baseline: float | None
    """The trivial model's score on the same rows."""
    lead: Estimate
    """The score less the baseline's, paired by user."""

    @property
    def is_headline(self) -> bool:
        return self.metric == self.condition.result.headline

    @property
    def p(self) -> float | None:
        """Leads are tested in the first metric alone."""
        return self.lead.p if self.is_headline and self.lead.ci != (0, 0) else None

    @property
    def setting(self) -> str:
        ground, split = self.condition.ground, self.condition.result.settings.split.name
        return f"{split} split" if ground in ("", split) else ground

    @property
    def baseline_name(self) -> str:
        return str(self.condition.result.settings.baseline)


def accuracy_metrics(condition: Condition) -> list[str]:
    """At a length of one, nDCG is the hit rate."""
    lengths = condition.result.settings.task.k if condition.result.ranks else ()
    names = (f"{m}@{k}" for k in lengths for m in ("hr", "ndcg") if m == "hr" or k > 1)
    return [*names, *usual_metrics(condition)]


def measure_accuracy(condition: Condition, metrics: Sequence[ChosenMetric]) -> Iterator[Accuracy]:
    sample = Sample.of(condition.runs)
    for metric in metrics:
        arms, users = sample.measure(metric, ["clean", "baseline"])
        own, trivial = arms.values()
        ci, lead = score_interval(own, users, metric.name), over_seeds(own - trivial, users)
        yield Accuracy(condition, metric.name, level_of(own), ci, level_of(trivial), lead)


def headlines_by_setting(accuracy: Sequence[Accuracy]) -> dict[str, list[Accuracy]]:
    headlines = (each for each in accuracy if each.is_headline and each.value is not None)
    return group_by(headlines, lambda each: each.setting)


def list_entries(condition: Condition) -> tuple[int, list[float | None]] | None:
    """The entries that a model wrote over all seeds, and the share of each of the `FATES`."""
    if not all(stored := [run.result.lists for run in condition.runs]):
        return None
    counts = [sum(own["clean"][fate] for own in stored if own) for fate in FATES]
    return sum(counts), [count / sum(counts) if any(counts) else None for count in counts]
