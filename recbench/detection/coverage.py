"""The share of lines that a model gives back, against the best blind guesser on the same lines."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from recbench.detection.asking import ScoredProbeSet
from recbench.metrics.results import Interval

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
    """Lines whose request failed count for neither the model nor the guessers."""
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
