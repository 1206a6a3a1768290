"""The scores of runs that have no leak, each with an interval over users and seeds."""

from collections.abc import Sequence

from recbench.analysis.conditions import Condition
from recbench.analysis.effects import Tested, level_of, score_interval
from recbench.analysis.measures import Sample, usual_metrics
from recbench.core.grouping import group_by
from recbench.metrics.measure import ChosenMetric
from recbench.metrics.seeds import over_seeds
from recbench.tasks.listed import FATES


class Accuracy(Tested):
    """One condition's score in one metric, and its lead over the baseline's, paired by user."""

    def __init__(self, condition: Condition, metric: ChosenMetric, sample: Sample) -> None:
        arms, users = sample.measure(metric, ["clean", "baseline"])
        own, trivial, settings = arms["clean"], arms["baseline"], condition.result.settings
        self.condition, self.metric = condition, metric.name
        self.value, self.ci = level_of(own), score_interval(own, users, metric.name)
        self.baseline, self.baseline_name = level_of(trivial), str(settings.baseline)
        self.lead = over_seeds(own - trivial, users)
        self.is_headline = metric.name == condition.result.headline
        self.p = self.lead.p if self.is_headline and self.lead.ci != (0, 0) else None
        """Leads are tested in the first metric alone."""
        ground, split = condition.ground, settings.split.name
        self.setting = f"{split} split" if ground in ("", split) else ground


def accuracy_metrics(condition: Condition) -> list[str]:
    """At a length of one, nDCG is the hit rate."""
    lengths = condition.result.settings.task.k if condition.result.ranks else ()
    names = (f"{m}@{k}" for k in lengths for m in ("hr", "ndcg") if m == "hr" or k > 1)
    return [*names, *usual_metrics(condition)]


def headlines_by_setting(accuracy: Sequence[Accuracy]) -> dict[str, list[Accuracy]]:
    headlines = (each for each in accuracy if each.is_headline and each.value is not None)
    return group_by(headlines, lambda each: each.setting)


def list_entries(condition: Condition) -> tuple[int, list[float | None]] | None:
    """The entries that a model wrote over all seeds, and the share of each of the `FATES`."""
    if not all(stored := [run.result.lists for run in condition.runs]):
        return None
    counts = [sum(own["clean"][fate] for own in stored if own) for fate in FATES]
    return sum(counts), [count / sum(counts) if any(counts) else None for count in counts]
