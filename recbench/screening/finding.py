"""The words for what a screen finds."""

from datetime import UTC, datetime

from recbench.experiment.chosen import Experiment
from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting.formatting import between, level, signed
from recbench.results.screen import ScreenResult, SliceScore
from recbench.screening.options import ScreenOptions

_NOT_THE_CLEAN_SCORE = (
    "That is not what a clean backbone would score: a leak moves unexposed rows too, and some "
    "exposed rows may have escaped the flags."
)
_BLIND_SPOTS = (
    "That does not clear the backbone: the screen can miss a leak in other wording, a light one, "
    "or one that held only the answers."
)
_ON_VALIDATION = "These are the validation rows. Do not report the figures as test results."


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


def screen_warnings(experiment: Experiment, options: ScreenOptions) -> list[str]:
    notes = [_ON_VALIDATION] if experiment.rows.scored_part == "valid" else []
    if options.after is not None:
        end = datetime.fromtimestamp(options.after, UTC)
        notes.append(
            f"Events after {end:%Y-%m-%d %H:%M:%S} UTC count as known non-members. They have other "
            "users and newer items than earlier events, which alone can raise or lower the share "
            "flagged, and the score."
        )
    return notes


def _with_interval(result: SliceScore) -> str:
    score = level(result.score, result.metric)
    if result.ci is None:
        return f"{score} (too few users for an interval)"
    few = f", on only {result.interval_users} users" if result.interval_users < ENOUGH_USERS else ""
    return f"{score} (95% interval {between(result.ci, result.metric)}{few})"
