"""The four mitigations that *Benchmark Leakage Trap* proposes. It gives no formulas or code."""

import math
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

import recbench
from recbench.leakage import Fingerprints, Record, Situation, Template


@recbench.register("mitigation", "cross-signal")
class CrossSignal(recbench.Mitigation):
    """Averages a row's rank with its rank under a collaborative model that met no leak."""

    class Options(recbench.Options):
        model: str = "mf"
        """The collaborative model, with its default settings."""
        weight: float = Field(0.5, ge=0, le=1)
        """That model's share of the average."""

    def __init__(self, options: Any, situation: Situation) -> None:
        super().__init__(options, situation)
        self.signal = options.model

    def rescore(self, scores: np.ndarray, signal: np.ndarray | None) -> np.ndarray:
        own, other = (pd.Series(each).rank().to_numpy() for each in (scores, signal))
        return np.asarray((1 - self.options.weight) * own + self.options.weight * other)


@recbench.register("mitigation", "truncation")
class Truncation(recbench.Mitigation):
    """Leaves out the rows that a model is suspiciously sure of."""

    class Options(recbench.Options):
        threshold: float = Field(0.95, gt=0.5, lt=1)
        """A row is left out if the confidence in a like is above this."""
        dislikes: bool = False
        """Also if the confidence in a dislike is."""

    def __init__(self, options: Any, situation: Situation) -> None:
        super().__init__(options, situation)
        if not situation.has_confidences:
            raise recbench.InputError("It needs confidences, which only LLM recommenders give.")

    def retain(self, rows: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
        limit = math.log(self.options.threshold / (1 - self.options.threshold))
        return (np.abs(scores) if self.options.dislikes else scores) <= limit


@recbench.register("mitigation", "dedup")
class Deduplication(recbench.Mitigation):
    """Keeps exact copies of benchmark rows out of the backbone's corpus."""

    class Options(recbench.Options):
        templates: list[Template] | None = Field(None, min_length=1)
        """The wordings that the filter knows. By default all; raw, if the data has lines."""
        false_positives: float = Field(1e-6, gt=0, lt=1)
        """The share of innocent records that the Bloom filter may drop."""

    def __init__(self, options: Any, situation: Situation) -> None:
        super().__init__(options, situation)
        if not situation.has_corpus:
            raise recbench.InputError("It needs a leak that recbench trains a backbone on.")
        self._known = Fingerprints(situation.texts(options.templates), options.false_positives)

    def admit(self, record: Record) -> bool:
        return record.text() not in self._known


@recbench.register("mitigation", "temporal")
class TemporalAnchoring(recbench.Mitigation):
    """Counts only the rows that are later than all that the backbone has met."""

    class Options(recbench.Options):
        after: float | None = None
        """When the backbone's data ends, in Unix seconds. By default, at the last leaked row."""

    def __init__(self, options: Any, situation: Situation) -> None:
        super().__init__(options, situation)
        if situation.split not in ("global-time", "collm"):
            raise recbench.InputError("It needs a split by global time. Use --split global-time.")
        self._after = situation.leak_ends if options.after is None else options.after
        if self._after is None:
            raise recbench.InputError("Say when the backbone's data ends, with its option `after`.")
        if (situation.times > self._after).sum() < 2:
            raise recbench.InputError(
                "No rows are left after the leak. Cut that off, as in --set leak.until=0.5."
            )

    def retain(self, rows: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
        return np.asarray(rows["timestamp"] > self._after)
