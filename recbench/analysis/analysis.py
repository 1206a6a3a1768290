"""All that a set of stored runs shows. Every table, figure and sentence is written from this."""

from collections.abc import Iterable, Mapping

from recbench.analysis.accuracy import Accuracy, accuracy_metrics
from recbench.analysis.audited import gather_audits
from recbench.analysis.columns import chosen_columns, usual_columns
from recbench.analysis.conditions import Condition, gather
from recbench.analysis.confidence import (
    Calibration,
    cases_of,
    scores_in_its_own_way,
    verbatim_rates,
)
from recbench.analysis.doses import dose_curves, one_of_each, tuning_curves
from recbench.analysis.effects import EXPOSURE, Effect, correct, correct_tables, measure_effects
from recbench.analysis.leaderboards import leaderboards
from recbench.analysis.measures import (
    Asked,
    Metrics,
    OwnSlice,
    Sample,
    further_metrics,
    names_in,
    usual_metrics,
)
from recbench.analysis.mitigations import measure_mitigations
from recbench.analysis.published import beside_published
from recbench.analysis.trends import find_trends
from recbench.core import progress
from recbench.core.registry import Registry
from recbench.metrics.measure import ChosenMetric, resolve_metrics
from recbench.store.reading import Stored


class Analysis:
    """The `stored` runs and audits, measured in their usual metrics and in further `metrics`.

    `columns` chooses the metrics of the main table.
    """

    def __init__(
        self,
        stored: Stored,
        metrics: Metrics,
        slices: Mapping[str, OwnSlice],
        registry: Registry,
        columns: Iterable[str] = (),
    ) -> None:
        def chosen(usual: list[str], condition: Condition) -> list[ChosenMetric]:
            every = [*resolve_metrics(usual, registry), *further[condition]]
            return list({metric.name: metric for metric in every}.values())

        self.studies, self.conditions = stored.studies, gather(stored.runs, bool(stored.audits))
        self.runs = [run for condition in self.conditions for run in condition.runs]
        self.audits = gather_audits(stored.audits)
        """By setting."""
        self.audited = [audit for own in self.audits.values() for audit in own]
        self.results = [each.result for own in (self.conditions, self.audited) for each in own]
        """One for each condition and audit."""

        asked: Asked = metrics if isinstance(metrics, Mapping) else dict.fromkeys(names_in(metrics))
        self.asked_by_name = [name for name, function in asked.items() if function is None]
        self.asked_as_functions = [name for name in asked if name not in self.asked_by_name]
        further, self.left_out = further_metrics(self.conditions, asked, registry)
        self.further = {metric.name: metric for own in further.values() for metric in own}
        """The metrics beyond the usual ones."""

        # One that ignored its dirty backbone gets no effects, so that it cannot pass for a null.
        sound = [condition for condition in self.conditions if not condition.ignored_backbone]
        self.tabled = [condition for condition in sound if condition.has_leak] or sound
        """The conditions of the main table."""
        if given := names_in(columns):
            self.columns = chosen_columns(given, self.tabled, asked, self.further, registry)
        else:
            self.columns = usual_columns(self.tabled, asked, further)
        self.chosen_by_name = [c.metric for c in self.columns if given and not asked.get(c.metric)]
        wanted = {metric.name: metric for own in self.columns for metric in own.wanted.values()}
        self.named_metrics = self.further | wanted
        """The further ones, and the columns that were chosen."""
        self.lower_is_better = [
            name for name, own in self.named_metrics.items() if not own.plugin.higher_is_better
        ]

        measured = {own: chosen(usual_metrics(own), own) for own in sound}
        self.effects: list[Effect] = []
        self.accuracy: list[Accuracy] = []
        """Of the conditions that have no leak."""
        with progress.bar("measuring over seeds", len(sound)) as advance:
            for own in sound:
                self.effects += measure_effects(own, measured[own], slices)
                if not own.has_leak:
                    sample, scored = Sample(own.runs), chosen(accuracy_metrics(own), own)
                    self.accuracy += [Accuracy(own, metric, sample) for metric in scored]
                advance(1)
        self.effects += verbatim_rates(self.conditions)
        correct_tables(self.effects)
        correct(self.accuracy)

        self.of_leaks = [e for e in self.effects if e.family == EXPOSURE and e.condition.has_leak]
        for column in self.columns:
            column.fill(self.of_leaks, [s for s in self.accuracy if s.condition in self.tabled])
        self.headlines = [e for e in self.of_leaks if e.metric == e.condition.result.headline]
        """The leaks' effects by exposure, in each condition's first metric."""
        self.doses = dose_curves(self.headlines)
        first = {condition: own[0] for condition, own in measured.items()}
        self.tunings = tuning_curves(first, self.headlines, self.accuracy)
        rivals = one_of_each(self.headlines, self.tunings)
        self.leaderboards = leaderboards([each for each in rivals if each.slice == "all"])
        self.mitigations = measure_mitigations(measured)
        answering = [c for c in sound if not scores_in_its_own_way(c.runs[0], registry)]
        self.calibrations = [Calibration(c) for c in answering if c.has_confidences and c.has_leak]
        self.cases = {c: cases_of(c.runs[0], registry) for c in sound}
        """Of each condition's first seed."""
        self.published = beside_published(one_of_each(self.effects, self.tunings))
        self.trends = find_trends(self.audits, self.accuracy)
