"""What the checks of a screen are given, and what each gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Mask
from recbench.metrics.comparison import interval_of
from recbench.metrics.measure import Draws
from recbench.metrics.results import Interval
from recbench.metrics.seeds import LEVEL, POWER
from recbench.reporting.formatting import between, level
from recbench.results.screen import Check, CheckName, Estimate, Loss
from recbench.screening.measuring import Scorer
from recbench.tasks.base import Task

Answers = Mapping[str, Floats]
"""A model's predictions for the scored rows, by the version of the rows that it was asked."""


@dataclass(frozen=True)
class Evidence:
    task: Task
    versions: Mapping[str, Task]
    """The rewritten rows that the suspect has answered."""
    suspect: Answers
    references: Callable[[], Mapping[str, Answers]]
    """Those of the classic models, which are trained when a check first asks."""
    scorer: Scorer
    known: Mask
    """The non-members."""
    seed: int

    @property
    def metric(self) -> str:
        return self.scorer.metric.name

    @cached_property
    def has_non_members(self) -> bool:
        """Enough to measure, beside enough other rows."""
        alike = np.zeros((len(self.known), len(self.task.suffixes)))
        sides = (self.scorer.among(alike, own) for own in (self.known, ~self.known))
        return all(interval_of(each.values, each.interval_users) for each in sides)

    @property
    def enough_users(self) -> str:
        """What an interval needs, in words."""
        return "enough users" if self.task.ranks else "enough users, likes and dislikes"

    def score(self, value: float) -> str:
        return level(value, self.metric)

    def amount(self, excess: "Excess") -> str:
        return f"{self.score(excess.effect)} ({between(excess.ci, self.metric)})"


@dataclass(frozen=True)
class Excess:
    """An effect in each bootstrap draw, beside the most that needs no leak to explain it."""

    draws: Floats
    units: int
    """The users or items that were resampled."""
    limit: float = 0.0

    @classmethod
    def between(cls, higher: Draws, lower: Draws) -> "Excess":
        units = min(higher.interval_users, lower.interval_users)
        return cls(higher.values - lower.values, units)

    @property
    def effect(self) -> float:
        return float(self.draws[0])

    @property
    def ci(self) -> Interval | None:
        return interval_of(self.draws, self.units)

    @property
    def p(self) -> float:
        """One-sided, by Student's t with the bootstrap's standard error."""
        from scipy.stats import t

        if not self._error:
            return float(self.effect <= self.limit)
        return float(t.sf((self.effect - self.limit) / self._error, self.units - 1))

    def detectable(self, level: float) -> float:
        """The effect that a test at this level finds with the usual `POWER`."""
        from scipy.stats import t

        return self.limit + float(t.ppf([1 - level, POWER], self.units - 1).sum()) * self._error

    @property
    def _error(self) -> float:
        return float(np.nanstd(self.draws[1:], ddof=1))


@dataclass(frozen=True)
class Finding:
    """One check's outcome, before it is corrected for the others."""

    name: CheckName
    text: str
    """What it found or, without `p`, what it lacked."""
    p: float | None = None
    figures: Mapping[str, object] = field(default_factory=dict)
    """Further fields of its `Check`."""
    is_unclear: bool = False
    """Something showed that might be a leak, or might be skill."""
    detectable: Callable[[float], float] | None = None
    """From the check's level, the inflation of the score that it would find."""
    estimate: Estimate | None = None
    """Of the unexposed rows' score."""
    losses: Sequence[Loss] = ()
    columns: pd.DataFrame | None = None
    """For screened-rows.parquet."""

    def as_check(self, adjusted: float | None, checks: int) -> Check:
        if self.p is None or adjusted is None:
            return Check(name=self.name, status="not-run", lacks=self.text)
        quiet = "abstained" if self.is_unclear else "not-detected"
        return Check.model_validate(
            {
                "name": self.name,
                "status": "detected" if adjusted <= LEVEL else quiet,
                "finding": self.text,
                "p": self.p,
                "p_adjusted": adjusted,
                "detectable": self.detectable(LEVEL / checks) if self.detectable else None,
                **self.figures,
            }
        )


def figures_of(excess: Excess) -> dict[str, object]:
    return {"effect": excess.effect, "ci": excess.ci, "limit": excess.limit}
