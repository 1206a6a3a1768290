"""The words for what a screen finds."""

from recbench.metrics.results import ENOUGH_USERS, Interval
from recbench.metrics.seeds import POWER
from recbench.reporting.formatting import between, level, listed, named, p_value
from recbench.results.screen import CHECKS, Check, ScreenResult

_NOT_THE_CLEAN_SCORE = (
    "That is not what a clean backbone would score, since a leak moves unexposed rows too."
)
_ASSUMED = (
    "A model that reads histories far better than the classic ones could lose as much honestly."
)
_NO_ESTIMATE = "No check can tell which rows leaked, so there is no estimate for the others."
_BLIND_SPOTS = (
    "That does not clear the model: a light leak can be missed, and so can memory that needs no "
    "history."
)
_BASES = {"held-back-rows": "the non-members", "rewritten-rows": "the rewritten rows"}


def verdict(result: ScreenResult) -> str:
    if result.status == "detected":
        found = _names(result, "detected")
        opening = f"Exposure is likely, judging by {found} ({p_value(_smallest_p(result))})."
    elif result.status == "not-detected":
        opening = f"Exposure was not detected, judging by {_names(result, 'not-detected')}."
    elif _having(result, "abstained"):
        found = _names(result, "abstained")
        opening = f"The screen abstains: what shows in {found} may be a leak, or may be skill."
    else:
        opening = "The screen abstains: no check could run, so the score may hold a leak."
    return " ".join([opening, *_consequences(result)])


def _consequences(result: ScreenResult) -> list[str]:
    estimate, overall = result.estimate, result.overall
    assert estimate
    metric, users = estimate.metric, overall.interval_users
    if overall.score is None:
        return [f"{named(metric)} is undefined, since all rows have the same label."]
    score = _with_interval(overall.score, overall.ci, metric, users)
    sentences = [f"On all rows, {result.suspect} scores {named(metric)} {score}."]
    if result.status == "detected":
        if estimate.basis is None:
            return [*sentences, _NO_ESTIMATE]
        unexposed = _with_interval(estimate.score, estimate.ci, metric, users)
        by = f"By {_BASES[estimate.basis]}, rows that had not leaked score {unexposed}."
        is_alone = [check.name for check in _having(result, "detected")] == ["rewritten-rows"]
        return [*sentences, by, _NOT_THE_CLEAN_SCORE, *[_ASSUMED] * is_alone]
    if estimate.ci and overall.ci and estimate.ci[0] < overall.ci[0]:
        lowest = level(estimate.ci[0], metric)
        sentences.append(f"If it is a leak, rows that had not leaked may score as low as {lowest}.")
    if result.detectable is not None:
        smallest = level(result.detectable, metric)
        sentences.append(
            f"An inflation of {smallest} would have been detected with a chance of {POWER:.0%}, if "
            "it was of a kind that the checks see."
        )
    return [*sentences, *[_BLIND_SPOTS] * (result.status == "not-detected")]


def _having(result: ScreenResult, status: str) -> list[Check]:
    return [check for check in result.checks if check.status == status]


def _names(result: ScreenResult, status: str) -> str:
    return listed(CHECKS[check.name].lower() for check in _having(result, status))


def _smallest_p(result: ScreenResult) -> float:
    return min(check.p_adjusted for check in result.checks if check.p_adjusted is not None)


def _with_interval(score: float | None, ci: Interval | None, metric: str, users: int) -> str:
    if ci is None:
        return f"{level(score, metric)} (too few users for an interval)"
    few = f", on only {users} users" if users < ENOUGH_USERS else ""
    return f"{level(score, metric)} (95% interval {between(ci, metric)}{few})"
