"""Does the score fall, beyond what skill would lose, when the rows get other histories?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints, Mask
from recbench.metrics.comparison import interval_of
from recbench.metrics.measure import Draws
from recbench.metrics.seeds import LEVEL
from recbench.results.screen import REWRITES, SUSPECT, Estimate, Loss
from recbench.screening.evidence import Answers, Evidence, Excess, Finding, figures_of
from recbench.tasks.rewrites import PUBLISHED, VERSIONS

# The suspect may use a history better than any classic model does.
MARGIN = 2.0
# With enough users, any trace of skill would be significant. This is a share of the score.
LEAST_LIMIT = 0.02
# All memory, as a multiple of what a rewrite takes away. Keeping the latest item leaves some.
_MEMORY = {"older": 1.5, "whole": 1.0}
_MOSTLY = 0.5

_NAME: Final = "rewritten-rows"
_NOT_ASKED = "answers to the rewritten rows, which `recbench export --rewritten` writes"
_NO_HISTORIES = "histories that can be rewritten"
_NOT_READ = "a model that reads the history it is given: no rewrite changed any of its answers"
_NO_REFERENCE = "another classic model that reads histories, such as --reference sasrec"
_UNTESTED = "Replacing {} is not tested, since no classic model here reads those items."
_REORDERED = (
    "Users have other likes for only {:.0%} of the histories' items. The rest merely changed their "
    "order, so memory that ignores order stays unseen, also in the estimate."
)


@dataclass(frozen=True)
class _Test:
    rewrite: str
    fall: Excess
    references: dict[str, Excess]
    """The fall of each classic model."""
    classic: float
    """The most that one of them loses."""
    beyond_known: Excess | None = None
    """The fall on public rows less that on non-members, where that takes the limit's place."""

    @property
    def tested(self) -> Excess:
        return self.beyond_known or self.fall

    @property
    def beyond_classic(self) -> Excess:
        """With no margin."""
        return self.beyond_known or replace(self.fall, limit=self.classic)


def check_rewritten(evidence: Evidence) -> Finding:
    suspect, histories = evidence.suspect, evidence.task.asked["history"]
    if not evidence.versions:
        return Finding(_NAME, _NOT_ASKED if evidence.task.rows.history.length else _NO_HISTORIES)
    if all(own.asked["history"].equals(histories) for own in evidence.versions.values()):
        return Finding(_NAME, _NO_HISTORIES)
    falls = {name: _fall(evidence, suspect, name) for name in VERSIONS if _moves(suspect, name)}
    if not falls:
        return Finding(_NAME, _NOT_READ)
    if not all(fall.ci for fall in falls.values()):
        return Finding(_NAME, f"{evidence.enough_users} for an interval")
    # A reference that ignores the replaced items shows nothing of what they are worth.
    references = evidence.references().values()
    measured = [name for name in falls if any(_moves(own, name) for own in references)]
    if not measured:
        return Finding(_NAME, _NO_REFERENCE)

    knowing = _knowing_the_user(evidence)
    tests = [_test(evidence, knowing, name, falls[name]) for name in measured]
    strongest, replaced = min(tests, key=lambda test: test.tested.p), _share_replaced(evidence)
    is_reordered = replaced < _MOSTLY
    sentences = [_described(evidence, test) for test in tests]
    sentences += [_UNTESTED.format(REWRITES[name]) for name in falls if name not in measured]
    sentences += [_REORDERED.format(replaced)] * is_reordered

    def detectable(level: float) -> float:
        return min(
            own.tested.detectable(level / len(tests)) * _MEMORY[own.rewrite] for own in tests
        )

    return Finding(
        _NAME,
        " ".join(sentences),
        p=min(1.0, strongest.tested.p * len(tests)),
        figures=figures_of(strongest.tested),
        is_unclear=any(test.beyond_classic.p * len(tests) <= LEVEL for test in tests),
        detectable=None if is_reordered else detectable,
        estimate=_estimate(evidence, knowing, {test.rewrite: test for test in tests}),
        losses=list(_losses(evidence, tests)),
        columns=pd.DataFrame({name: suspect[name][:, 0] for name in evidence.versions}),
    )


def _share_replaced(evidence: Evidence) -> float:
    old, new = (
        own.asked["history"] for own in (evidence.task, evidence.versions[VERSIONS["whole"][0]])
    )
    return float(sum(len({*b} - {*a}) for a, b in zip(old, new, strict=True)) / sum(map(len, old)))


def _moves(answers: Answers, rewrite: str) -> bool:
    """Rounding alone does not count, since a row's batch may differ."""
    rewritten = (answers[version] for version in VERSIONS[rewrite])
    return not all(np.allclose(own, answers[PUBLISHED], 1e-6, 0, True) for own in rewritten)


def _fall(evidence: Evidence, answers: Answers, rewrite: str, among: Mask | None = None) -> Excess:
    def measure(scores: Floats) -> Draws:
        scorer = evidence.scorer
        return scorer.overall(scores) if among is None else scorer.among(scores, among)

    return Excess.between(measure(answers[PUBLISHED]), _mean(measure, answers, rewrite))


def _mean(measure: Callable[[Floats], Draws], answers: Answers, rewrite: str) -> Draws:
    drawn = [measure(answers[version]) for version in VERSIONS[rewrite]]
    return replace(drawn[0], values=np.mean([each.values for each in drawn], axis=0))


def _test(evidence: Evidence, knowing: Answers, rewrite: str, fall: Excess) -> _Test:
    falls = {name: _fall(evidence, own, rewrite) for name, own in evidence.references().items()}
    classic = max(0.0, *(each.effect for each in falls.values()))
    score = float(evidence.scorer.overall(evidence.suspect[PUBLISHED]).values[0])
    limit = max(MARGIN * classic, LEAST_LIMIT * score)
    test = _Test(rewrite, replace(fall, limit=limit), falls, classic)
    if not evidence.has_non_members:
        return test
    # Non-members may acquit. They never lower the limit, since a few may lose nothing by chance.
    public, known = (
        _fall(evidence, evidence.suspect, rewrite, own) for own in (~evidence.known, evidence.known)
    )
    # What leaked rows have taught of their user reaches that user's non-members too.
    of_the_row = _fall(evidence, knowing, rewrite, evidence.known)
    if not all(own.ci and own.ci[0] > limit for own in (known, of_the_row)):
        return test
    beyond = Excess(public.draws - known.draws, min(public.units, known.units))
    return replace(test, beyond_known=beyond)


def _described(evidence: Evidence, test: _Test) -> str:
    fall = f"The loss from replacing {REWRITES[test.rewrite]} is {evidence.amount(test.fall)}"
    if test.beyond_known:
        beyond = evidence.amount(test.beyond_known)
        return f"{fall}. Public rows lose {beyond} more than the non-members."
    classic, limit = evidence.score(test.classic), evidence.score(test.fall.limit)
    return f"{fall}. Classic models lose at most {classic}, and up to {limit} may be skill."


def _losses(evidence: Evidence, tests: list[_Test]) -> Iterator[Loss]:
    scores = {
        model: evidence.scorer.overall(answers[PUBLISHED]).values[0]
        for model, answers in {SUSPECT: evidence.suspect, **evidence.references()}.items()
    }
    for test in tests:
        for model, fall in {SUSPECT: test.fall, **test.references}.items():
            yield Loss(
                rewrite=test.rewrite,
                model=model,
                score=scores[model],
                loss=fall.effect,
                ci=fall.ci,
                limit=test.fall.limit if model == SUSPECT else None,
            )


def _estimate(evidence: Evidence, knowing: Answers, tests: dict[str, _Test]) -> Estimate:
    """Replacing the whole history takes memory away, but also what unexposed rows gain honestly.

    That is what the history tells of its user, and what its latest item tells of the next.
    """
    suspect, overall = evidence.suspect, evidence.scorer.overall
    published = overall(suspect[PUBLISHED])
    lowest = _mean(overall, suspect, "whole").values
    # For a model that learns nothing of the user, the move is noise, and no gain to put back.
    kept = {
        name: np.maximum(*(_mean(overall, own, name).values for own in (suspect, knowing)))
        for name in VERSIONS
    }
    without_skill = (lowest[0] + kept["whole"][0]) / 2

    memory = _MEMORY["older"] * tests["older"].fall.effect if "older" in tests else 0.0
    most_skill = tests["whole"].classic if "whole" in tests else 0.0
    score = np.clip(published.values[0] - memory, without_skill, without_skill + most_skill)

    ceilings = [kept[name] + test.fall.limit for name, test in tests.items()]
    highest = np.min([published.values, *ceilings], axis=0)
    low, high = (interval_of(own, published.interval_users) for own in (lowest, highest))
    score = min(float(score), float(published.values[0]))
    ci = (min(low[0], score), max(high[1], score)) if low and high else None
    return Estimate(metric=evidence.metric, score=score, ci=ci, basis="rewritten-rows")


def _knowing_the_user(evidence: Evidence) -> Answers:
    """Rewritten scores, each moved as the published history moves the user's other rows.

    From leaked rows a model learns how generous the user with that history is, and unexposed rows
    with the same history gain by it. A ranking within one user does not.
    """
    suspect = evidence.suspect
    if evidence.task.ranks:
        return suspect
    askers = evidence.task.asked.groupby(["user_id", "history"]).ngroup().to_numpy()
    shifts = {name: pd.Series((suspect[PUBLISHED] - own)[:, 0]) for name, own in suspect.items()}
    return {
        name: own + _median_of_the_others(shifts[name], askers)[:, None]
        for name, own in suspect.items()
    }


def _median_of_the_others(values: pd.Series, groups: Ints) -> Floats:
    """For each value, within its group; zero where it stands alone.

    >>> _median_of_the_others(pd.Series([1.0, 9.0, 2.0, 5.0, 4.0]), np.array([0, 0, 0, 1, 0]))
    array([4., 2., 4., 0., 2.])
    """
    ordered = values.to_numpy()[np.lexsort([values, groups])]
    sizes = np.bincount(groups)
    start, size = (np.cumsum(sizes) - sizes)[groups], sizes[groups]
    own = values.groupby(groups).rank(method="first").to_numpy(np.int64) - 1
    middles = np.array([size - 2, size - 1]) // 2
    found = ordered.take(start + middles + (middles >= own), mode="clip").mean(axis=0)
    return np.where(size > 1, found, 0.0)
