"""All that a set of stored runs shows. Every table, figure and sentence is written from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recbench.analysis.accuracy import Accuracy, measure_accuracy
from recbench.analysis.audited import Audited, gather_audits
from recbench.analysis.conditions import Condition, gather
from recbench.analysis.confidence import Calibration, calibration, verbatim_rates
from recbench.analysis.doses import DoseCurve, dose_curves
from recbench.analysis.effects import EXPOSURE, Effect, corrected, measure_effects
from recbench.analysis.leaderboards import ARMS, Leaderboard, leaderboards
from recbench.analysis.measures import Metrics, OwnSlice, further_metrics, usual_metrics
from recbench.analysis.mitigations import Mitigated, measure_mitigations
from recbench.analysis.published import Beside, beside_published
from recbench.analysis.trends import Trend, find_trends
from recbench.core import progress
from recbench.reporting.shares import Record, flat
from recbench.reporting.views.study.memorization_paper import published_records
from recbench.store.reading import Stored, StoredStudy


@dataclass(frozen=True)
class Analysis:
    studies: Sequence[StoredStudy]
    conditions: list[Condition]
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
    def documents(self) -> list[Record]:
        """One for each condition and audit."""
        return [*(c.document for c in self.conditions), *(a.document for a in self.audited)]

    def records(self) -> dict[str, list[dict[str, Any]]]:
        """Every figure at full precision: the CSV files, and the JSON document."""
        boards = self.leaderboards
        return {
            "effects": [effect.to_dict() for effect in self.effects],
            "seeds": [
                effect.condition.names()
                | {"metric": effect.metric, "slice": effect.slice, "seed": seed, "delta": delta}
                for effect in self.effects
                for seed, delta in zip(effect.condition.seeds, effect.delta.per_seed, strict=True)
            ],
            "leaderboards": [
                {"setting": board.setting, "metric": board.metric, "model": model}
                | {arm: board.scores[arm][model] for arm in ARMS}
                | {f"{arm}_rank": board.rank(arm, model) for arm in ARMS}
                | {"kendall_tau": board.tau, "seeds": len(board.seeds)}
                for board in boards
                for model in board.scores["clean"]
            ],
            "swaps": [
                {"setting": board.setting, "leader": swap.leader, "overtaker": swap.overtaker}
                | {f"{arm}_lead": swap.leads[arm].value for arm in ARMS}
                | {"p_holm": swap.p_holm, "exceeds_noise": swap.is_clear}
                for board in boards
                for swap in board.swaps
            ],
            "mitigations": [each.to_dict() for each in self.mitigations],
            "calibration": [each.to_dict() for each in self.calibrations],
            "published": [each.to_dict() for each in self.published],
            "accuracy": [each.to_dict() for each in self.accuracy],
            "coverage": self._of_audits("results"),
            "tiers": self._of_audits("tiers"),
            "detectors": self._of_audits("detectors"),
            "trends": [each.to_dict() for each in self.trends],
            "published_memorization": published_records(self.audits, self.accuracy),
        }

    def _of_audits(self, kind: str) -> list[dict[str, Any]]:
        return [a.names() | flat(each) for a in self.audited for each in a.document[kind]]


def analyse(stored: Stored, metrics: Metrics, slices: Mapping[str, OwnSlice]) -> Analysis:
    conditions, audits = gather(stored.runs, bool(stored.audits)), gather_audits(stored.audits)
    further, effects = further_metrics(metrics, conditions), list[Effect]()
    with progress.bar("measuring over seeds", len(conditions)) as advance:
        for condition in conditions:
            own = [*usual_metrics(condition), *(m for m in further if m.suits(condition))]
            effects += measure_effects(condition, list(dict.fromkeys(own)), slices)
            advance(1)
    effects = corrected([*effects, *verbatim_rates(conditions)])
    headlines = [
        effect
        for effect in effects
        if (effect.family, effect.metric) == (EXPOSURE, usual_metrics(effect.condition)[0].name)
        and effect.condition.has_leak
    ]
    accuracy = measure_accuracy(conditions, further)
    return Analysis(
        studies=stored.studies,
        conditions=conditions,
        effects=effects,
        headlines=headlines,
        leaderboards=leaderboards([effect for effect in headlines if effect.slice == "all"]),
        doses=dose_curves(headlines),
        mitigations=measure_mitigations(conditions),
        calibrations=[calibration(c) for c in conditions if c.has_confidences and c.has_leak],
        published=beside_published(effects),
        accuracy=accuracy,
        audits=audits,
        trends=find_trends(audits, accuracy),
    )
