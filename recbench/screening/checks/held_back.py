"""Is the score better on public rows than on non-members, beyond what classic models show?"""

from dataclasses import replace
from typing import Final

from recbench.metrics.comparison import interval_of
from recbench.metrics.seeds import LEVEL
from recbench.reporting.formatting import listed
from recbench.results.screen import Estimate
from recbench.screening.evidence import Answers, Evidence, Excess, Finding, figures_of
from recbench.screening.non_members import NON_MEMBERS, OTHER_ROWS
from recbench.tasks.rewrites import PUBLISHED

_NAME: Final = "held-back-rows"
_TOO_FEW = "{} for an interval, among the non-members and among the other rows"
_OUT_OF_RANGE = (
    " The non-members are harder for them too, and the model beats them all there, so they cannot "
    "tell how much harder these rows are for it."
)


def check_held_back(evidence: Evidence) -> Finding:
    scorer, known = evidence.scorer, evidence.known
    share = known[scorer.measured].mean()
    if share in (0, 1):
        return Finding(_NAME, OTHER_ROWS if share else NON_MEMBERS)
    if not evidence.has_non_members:
        return Finding(_NAME, _TOO_FEW.format(evidence.enough_users))

    def gap_of(answers: Answers) -> Excess:
        return Excess.between(*(scorer.among(answers[PUBLISHED], own) for own in (~known, known)))

    references = evidence.references()
    classic = list(map(gap_of, references.values()))
    gap = replace(gap_of(evidence.suspect), limit=max(0.0, *(each.effect for each in classic)))
    own = scorer.among(evidence.suspect[PUBLISHED], known)
    leads = (
        Excess.between(own, scorer.among(each[PUBLISHED], known)) for each in references.values()
    )
    # A better model has more to lose on harder rows.
    is_unclear = (
        gap.p <= LEVEL
        and any(each.p * len(classic) <= LEVEL for each in classic)
        and all(lead.p <= LEVEL for lead in leads)
    )
    text = (
        f"The gap from the non-members up to the public rows is {evidence.amount(gap)}. Of "
        f"{listed(references)}, none shows a gap over {evidence.score(gap.limit)}."
    )
    ci = interval_of(own.values, own.interval_users)
    return Finding(
        _NAME,
        text + _OUT_OF_RANGE * is_unclear,
        p=1.0 if is_unclear else gap.p,
        figures=figures_of(gap),
        is_unclear=is_unclear,
        # Only the public rows are inflated.
        detectable=None if is_unclear else lambda level: gap.detectable(level) * (1 - share),
        estimate=Estimate(metric=evidence.metric, score=own.values[0], ci=ci, basis=_NAME),
    )
