"""How well a score tells members from non-members."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.metrics.auc import weighted_auc
from recbench.metrics.comparison import estimate_of, interval_of, with_draws
from recbench.metrics.results import Interval

FALSE_POSITIVES = 0.01
_DRAWS = 1000


@dataclass(frozen=True)
class DetectionScore:
    auroc: float | None
    ci: Interval | None


def detection_score(scores: Floats, is_member: Ints, groups: Ints, seed: int) -> DetectionScore:
    """The interval resamples `groups`, whose lines are not independent."""
    if len(set(is_member)) < 2:
        return DetectionScore(None, None)
    table, weights = with_draws(pd.DataFrame({"user_id": groups}), _DRAWS, seed)
    draws = weighted_auc(table["user"].to_numpy(), is_member, scores, weights)
    return DetectionScore(estimate_of(draws), interval_of(draws, weights.shape[1]))


def recall_at_false_positives(scores: Floats, is_member: Ints) -> float | None:
    """The members above the lowest threshold that lets at most 1% of the non-members pass."""
    members, others = scores[is_member == 1], np.sort(scores[is_member == 0])[::-1]
    if not (len(members) and len(others)):
        return None
    return float((members > others[math.floor(FALSE_POSITIVES * len(others))]).mean())


def swap_p(real: Floats, copies: Floats) -> float:
    """Whether real lines outrank their perturbed copies by more than swaps within pairs give.

    Two-sided, but 1 where the copies are ahead.
    """
    ranks = pd.Series(np.concatenate([real, copies])).rank().to_numpy()
    leads = ranks[: len(real)] - ranks[len(real) :]
    if leads.sum() <= 0:
        return 1.0
    return 2 * NormalDist().cdf(-leads.sum() / math.sqrt((leads**2).sum()))
