"""All that a set of stored runs shows. Every table, figure and sentence is written from this."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from recbench.analysis.accuracy import Accuracy, accuracy_metrics, measure_accuracy
from recbench.analysis.audited import Audited, gather_audits
from recbench.analysis.conditions import Condition, gather
from recbench.analysis.confidence import Calibration, calibration, verbatim_rates
from recbench.analysis.doses import DoseCurve, dose_curves
from recbench.analysis.effects import EXPOSURE, Effect, corrected, measure_effects
from recbench.analysis.grouping import with_holm
from recbench.analysis.leaderboards import Leaderboard, leaderboards
from recbench.analysis.measures import Metrics, OwnSlice, further_metrics, usual_metrics
from recbench.analysis.mitigations import Mitigated, measure_mitigations
from recbench.analysis.published import Beside, beside_published
from recbench.analysis.trends import Trend, find_trends
from recbench.core import progress
from recbench.core.registry import Registry
from recbench.metrics.measure import ChosenMetric, resolve_metrics
from recbench.results.study import StudyResult
from recbench.store.reading import Stored


@dataclass(frozen=True)
class Analysis:
    studies: dict[Path, StudyResult]
    conditions: list[Condition]
    """One that ignored its dirty backbone has no effects, so that it cannot pass for a null."""
    further: dict[str, ChosenMetric]
    """The metrics beyond the usual ones."""
    left_out: dict[str, str]
    """Why a metric of the runs' own was not measured."""
    effects: list[Effect]
    headlines: list[Effect]
    """The leaks' effects by exposure, in each condition's first metric."""
    leaderboards: list[Leaderboard]
    doses: list[DoseCurve]
    mitigations: list[Mitigated]
    calibrations: list[Calibration]
    published: list[Beside]
    accuracy: list[Accuracy]
    """Of the conditions that have no leak."""
    audits: dict[str, list[Audited]]
    """By setting."""
    trends: list[Trend]

    @property
    def audited(self) -> list[Audited]:
        return [audit for own in self.audits.values() for audit in own]

    @property
    def lower_is_better(self) -> list[str]:
        return [name for name, each in self.further.items() if not each.plugin.higher_is_better]


def analyse(
    stored: Stored, metrics: Metrics, slices: Mapping[str, OwnSlice], registry: Registry
) -> Analysis:
    def chosen(usual: list[str], condition: Condition) -> list[ChosenMetric]:
        every = [*resolve_metrics(usual, registry), *further[condition]]
        return list({metric.name: metric for metric in every}.values())

    conditions, audits = gather(stored.runs, bool(stored.audits)), gather_audits(stored.audits)
    further, left_out = further_metrics(conditions, metrics, registry)
    sound = [condition for condition in conditions if not condition.ignored_backbone]
    effects, accuracy = list[Effect](), list[Accuracy]()
    with progress.bar("measuring over seeds", len(sound)) as advance:
        for own in sound:
            effects += measure_effects(own, chosen(usual_metrics(own), own), slices)
            if not own.has_leak:
                accuracy += measure_accuracy(own, chosen(accuracy_metrics(own), own))
            advance(1)
    effects = corrected([*effects, *verbatim_rates(conditions)])
    accuracy = with_holm(accuracy, lambda score: score.p)
    leaked = (effect for effect in effects if effect.condition.has_leak)
    headlines = [
        e for e in leaked if (e.family, e.metric) == (EXPOSURE, e.condition.result.headline)
    ]
    return Analysis(
        studies=stored.studies,
        conditions=conditions,
        further={metric.name: metric for own in further.values() for metric in own},
        left_out=left_out,
        effects=effects,
        headlines=headlines,
        leaderboards=leaderboards([effect for effect in headlines if effect.slice == "all"]),
        doses=dose_curves(headlines),
        mitigations=measure_mitigations({c: chosen(usual_metrics(c), c) for c in sound}),
        calibrations=[calibration(c) for c in sound if c.has_confidences and c.has_leak],
        published=beside_published(effects),
        accuracy=accuracy,
        audits=audits,
        trends=find_trends(audits, accuracy),
    )
