"""A probe's coverage against blind guessing, and how well a detector tells members apart."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.detection.asking import ScoredProbeSet
from recbench.metrics.auc import weighted_auc
from recbench.metrics.bootstrap import in_blocks, with_draws
from recbench.metrics.comparison import estimate_of, interval_of
from recbench.metrics.results import Interval

_FALSE_POSITIVES = 0.01
_DRAWS = 1000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Coverage:
    n: int
    """The lines with an answer to judge."""
    failed: int
    coverage: float | None = None
    ci: Interval | None = None
    chance: float | None = None
    guesser: str | None = None
    excess: float | None = None
    excess_ci: Interval | None = None
    p: float | None = None
    """Two-sided, but 1 where the model is no better than a guesser, or than its own answers
    to other lines."""


def coverage(answered: ScoredProbeSet, match: str, among: pd.Index | None = None) -> Coverage:
    """The share of lines that a model gives back, against the best blind guesser on the same lines.

    Lines whose request failed count for neither the model nor the guessers.
    """
    from scipy.stats import binomtest

    asked = answered.lines.index if among is None else among
    scored = asked.intersection(answered.scored)
    if scored.empty:
        return Coverage(0, len(asked))
    own, n = answered.lines.loc[scored, match], len(scored)
    guessers = {name: table.loc[scored, match] for name, table in answered.guessers.items()}
    best = max(guessers, key=lambda name: guessers[name].sum())
    interval = binomtest(int(own.sum()), n).proportion_ci(method="exact")
    wins, losses = _disagreements(own, guessers[best])
    # A model that ignores the question may still hit on a better blind guess than ours.
    blind = [*guessers.values(), answered.swapped.loc[scored, match]]
    return Coverage(
        n=n,
        failed=len(asked) - n,
        coverage=float(own.mean()),
        ci=(float(interval.low), float(interval.high)),
        chance=float(guessers[best].mean()),
        guesser=best,
        excess=(wins - losses) / n,
        excess_ci=paired_interval(wins, losses, n),
        # The model must beat every guesser, so choosing the best one costs no error rate.
        p=max(paired_p(*_disagreements(own, guess)) for guess in blind),
    )


def paired_p(wins: int, losses: int) -> float:
    """McNemar's exact test.

    >>> paired_p(6, 0)
    0.03125
    """
    from scipy.stats import binomtest

    return float(binomtest(wins, wins + losses).pvalue) if wins > losses else 1.0


def paired_interval(wins: int, losses: int, n: int) -> Interval:
    """Bonett and Price's interval for a difference of paired shares. It never has zero width."""
    won, lost = (wins + 1) / (n + 2), (losses + 1) / (n + 2)
    half = _Z * float(np.sqrt((won + lost - (won - lost) ** 2) / (n + 2)))
    return max(-1.0, won - lost - half), min(1.0, won - lost + half)


def _disagreements(own: pd.Series, guess: pd.Series) -> tuple[int, int]:
    return int((own & ~guess).sum()), int((guess & ~own).sum())


@dataclass(frozen=True)
class DetectionScore:
    auroc: float | None
    ci: Interval | None


def detection_score(scores: Floats, is_member: Ints, groups: Ints, seed: int) -> DetectionScore:
    """The interval resamples `groups`, whose lines are not independent."""
    if len(set(is_member)) < 2:
        return DetectionScore(None, None)
    table, weights = with_draws(pd.DataFrame({"user_id": groups}), _DRAWS, seed)
    draws = in_blocks(partial(weighted_auc, table["user"].to_numpy(), is_member, scores), weights)
    return DetectionScore(estimate_of(draws), interval_of(draws, weights.shape[1]))


def recall_at_false_positives(scores: Floats, is_member: Ints) -> float | None:
    """The members above the lowest threshold that lets at most 1% of the non-members pass."""
    members, others = scores[is_member == 1], np.sort(scores[is_member == 0])[::-1]
    if not (len(members) and len(others)):
        return None
    return float((members > others[math.floor(_FALSE_POSITIVES * len(others))]).mean())


def swap_p(real: Floats, copies: Floats) -> float:
    """Whether real lines outrank their perturbed copies by more than swaps within pairs give.

    Two-sided, but 1 where the copies are ahead.
    """
    ranks = pd.Series(np.concatenate([real, copies])).rank().to_numpy()
    leads = ranks[: len(real)] - ranks[len(real) :]
    if leads.sum() <= 0:
        return 1.0
    return 2 * NormalDist().cdf(-leads.sum() / math.sqrt((leads**2).sum()))
