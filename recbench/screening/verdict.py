"""The words for what a screen finds."""

from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting.formatting import between, level, signed
from recbench.results.screen import ScreenResult, SliceScore

_NOT_THE_CLEAN_SCORE = (
    "That is not what a clean backbone would score: a leak moves unexposed rows too, and some "
    "exposed rows may have escaped the flags."
)
_BLIND_SPOTS = (
    "That does not clear the backbone: the screen can miss a leak in other wording, a light one, "
    "or one that held only the answers."
)


def verdict(result: ScreenResult, abstention: str | None) -> str:
    auc = {each.slice: each for each in result.results if each.metric == "auc"}
    overall = f"{result.model} scores AUC {_with_interval(auc['all'])} on all rows"
    if abstention:
        return f"The screen abstains: {abstention}. {overall}, which may hold a leak."
    counts, shares = result.counts, result.shares
    flagged = (
        f"{counts.flagged:,} of {counts.screened:,} screened rows are flagged "
        f"({shares.flagged:.1%}), where false positives alone would flag about "
        f"{shares.expected:.1%}, and seldom over {shares.most_by_chance:.1%}."
    )
    scores = f"{overall}, and {_with_interval(auc['unflagged'])} on the unflagged ones"
    if result.status == "not-detected":
        return f"Exposure was not detected: {flagged} {_BLIND_SPOTS} {scores}."
    change = signed(auc["unflagged"].delta, "auc")
    return f"Exposure is likely: {flagged} {scores} ({change}). {_NOT_THE_CLEAN_SCORE}"


def _with_interval(result: SliceScore) -> str:
    score = level(result.score, result.metric)
    if result.ci is None:
        return f"{score} (too few users for an interval)"
    few = f", on only {result.interval_users} users" if result.interval_users < ENOUGH_USERS else ""
    return f"{score} (95% interval {between(result.ci, result.metric)}{few})"
