"""What a comparison of two arms finds."""

from dataclasses import dataclass

# With fewer users, a percentile interval tends to be too narrow, and the output says so.
ENOUGH_USERS = 30

WOULD_BE_SEEN = "would-be-seen"

Interval = tuple[float, float]


@dataclass(frozen=True)
class Result:
    """One metric on one slice. An undefined value is None."""

    metric: str
    slice: str
    n: int
    positives: int
    negatives: int
    users: int
    """The users who count toward this metric."""
    users_skipped: int
    """Users with one class only, whom UAUC leaves out; or with no target to rank."""
    interval_users: int
    """The users on whom the interval rests: for AUC, those who hold the rarer class."""
    baseline: float | None
    clean: float | None
    dirty: float | None
    delta: float | None
    ci: Interval | None
    relative: float | None
    relative_ci: Interval | None


@dataclass(frozen=True)
class ExposureEffect:
    """Δseen − Δunseen: what being leaked adds, beyond the change that every row shares."""

    metric: str
    interval_users: int
    """Those of the smaller of the two slices."""
    delta: float | None
    ci: Interval | None


@dataclass(frozen=True)
class Comparison:
    results: list[Result]
    exposure_effects: list[ExposureEffect]

    def result(self, metric: str, rows: str) -> Result:
        return next(r for r in self.results if (r.metric, r.slice) == (metric, rows))
