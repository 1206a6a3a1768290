"""The methods of a screen, which end with its outcome."""

from collections.abc import Iterator

from recbench.metrics.seeds import LEVEL
from recbench.reporting.formatting import listed, p_value
from recbench.reporting.methods.rows import PART_NAMES, history_sentence, rows_sentences
from recbench.reporting.methods.software import language_model, software
from recbench.results.screen import ScreenResult

_METHODS = {
    "rewritten-rows": (
        "we scored the rows again with histories redrawn from the same user's likes, and compared "
        "the loss with that of classic history models"
    ),
    "held-back-rows": (
        "we compared the public rows with {known:,} rows that the model cannot have met, beside "
        "classic models"
    ),
    "likelihood": (
        "we compared the likelihood of the rows' text (detector {detector}, template {template}) "
        "with that of {known:,} known non-members"
    ),
    "memorization-gain": (
        "we tested whether the lead over a classic model is larger on items that the backbone "
        "recites, at equal popularity"
    ),
    "coin-labels": (
        "we counted agreements with published answers that a secret key drew by lot, and left "
        "those rows out of every score"
    ),
}
_WITH_REFERENCES = ("rewritten-rows", "held-back-rows", "memorization-gain")


def paragraph(result: ScreenResult) -> str:
    rows = rows_sentences(result), history_sentence(result)
    return " ".join([*rows, *_checks(result), result.verdict])


def _checks(result: ScreenResult) -> Iterator[str]:
    settings, weights = result.settings, language_model(result)
    suspect = result.suspect + (f" on {weights}" if weights else "")
    opening = (
        f"With {software([result])} (seed {settings.seed}), we screened "
        f"{suspect} for leakage of the {PART_NAMES[settings.score_on]} rows"
    )
    ran: list[str] = [check.name for check in result.checks if check.p is not None]
    level = f", at a one-sided level of {LEVEL:.0%}"
    level += f", with Holm's correction for {len(ran)} checks" * (len(ran) > 1)
    if not result.checks and result.counts.screened:
        # Release 0.1.0 had this one check, and recorded no level.
        ran, level = ["likelihood"], ""
    facts = result.screen.model_dump() | {"known": result.counts.known}
    methods = "; ".join(_METHODS[name].format(**facts) for name in ran)
    yield f"{opening}{level}: {methods}." if ran else f"{opening}."
    if {*ran} & {*_WITH_REFERENCES}:
        yield f"For comparison we trained {listed(result.screen.references)}."
    tested = [check.p_adjusted for check in result.checks if check.p_adjusted is not None]
    if tested and result.status != "detected":
        yield f"The strongest evidence had {p_value(min(tested))}."
    yield f"The score's interval comes from {settings.bootstrap_draws:,} bootstrap draws of users."
