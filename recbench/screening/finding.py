"""What a screen finds, and the words for it."""

from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from recbench.experiment.chosen import Experiment
from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting.wording import level, signed
from recbench.screening.flagging import Flags
from recbench.screening.measuring import SliceScore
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


@dataclass(frozen=True)
class Finding:
    experiment: Experiment
    options: ScreenOptions
    rows: pd.DataFrame
    results: list[SliceScore]
    flags: Flags | None
    abstention: str | None
    """Why there are no flags."""
    notes: list[str]

    @property
    def status(self) -> str:
        if self.flags is None:
            return "abstained"
        return "detected" if self.flags.is_beyond_chance else "not-detected"

    @property
    def counts(self) -> dict[str, int]:
        known = int(self.rows["known"].sum())
        counts = {"scored": len(self.rows), "known": known}
        if self.flags is None:
            return counts
        return counts | {"screened": len(self.rows) - known, "flagged": self.flags.count}

    @property
    def shares(self) -> dict[str, float]:
        """Of the screened rows. Empty if the screen abstained."""
        if (flags := self.flags) is None:
            return {}
        counts = {"flagged": flags.count, "expected": flags.expected}
        counts |= {"most_by_chance": flags.most_by_chance}
        return {name: count / self.counts["screened"] for name, count in counts.items()}

    @property
    def verdict(self) -> str:
        model = self.experiment.settings.model.name
        overall = f"{model} scores AUC {_with_interval(self._auc('all'))} on all rows"
        if self.flags is None:
            return f"The screen abstains: {self.abstention}. {overall}, which may hold a leak."
        counts, shares, unflagged = self.counts, self.shares, self._auc("unflagged")
        flagged = (
            f"{counts['flagged']:,} of {counts['screened']:,} screened rows are flagged "
            f"({shares['flagged']:.1%}), where false positives alone would flag about "
            f"{shares['expected']:.1%}, and seldom over {shares['most_by_chance']:.1%}."
        )
        scores = f"{overall}, and {_with_interval(unflagged)} on the unflagged ones"
        if not self.flags.is_beyond_chance:
            return f"Exposure was not detected: {flagged} {_BLIND_SPOTS} {scores}."
        change = signed(unflagged.delta, "auc")
        return f"Exposure is likely: {flagged} {scores} ({change}). {_NOT_THE_CLEAN_SCORE}"

    def _auc(self, rows: str) -> SliceScore:
        return next(each for each in self.results if (each.metric, each.slice) == ("auc", rows))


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
    low, high = (level(end, result.metric) for end in result.ci)
    few = f", on only {result.interval_users} users" if result.interval_users < ENOUGH_USERS else ""
    return f"{score} (95% interval {low} to {high}{few})"
