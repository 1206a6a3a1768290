"""How numbers, and the names of metrics, are written in every output."""

import re
from collections.abc import Iterable, Sequence

UNDEFINED = "n/a"
FEW_USERS_MARK = "*"
HOLM_MARK, HOLM_MARK_BELOW = "†", "‡"
_METRICS = {
    name.lower(): name
    for name in (
        *("AUC", "UAUC", "LogLoss", "Brier", "HR", "nDCG", "Recall", "MRR", "Precision", "MAP"),
        *("Coverage", "Popularity", "Gini", "Tail-share", "Overlap"),
    )
}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def level(value: float | None, metric: str) -> str:
    """Ranking metrics are small, and papers give them a fourth decimal."""
    return _number(value, ".4f" if "@" in metric else ".3f")


def signed(value: float | None, metric: str) -> str:
    if value == 0:
        return "0"
    return ("+" if value is not None and value > 0 else "") + level(value, metric)


def between(ci: Sequence[float] | None, metric: str) -> str:
    """The interval of a score."""
    return " to ".join(level(end, metric) for end in ci) if ci else "no interval"


def signed_between(ci: Sequence[float] | None, metric: str, has_few_users: bool = False) -> str:
    """The interval of a difference.

    >>> signed_between((-0.01, 0.2), "auc", has_few_users=True)
    '-0.010 to +0.200*'
    """
    if ci is None:
        return UNDEFINED
    return " to ".join(signed(end, metric) for end in ci) + FEW_USERS_MARK * has_few_users


def bracketed(ci: Sequence[float] | None, metric: str, has_few_users: bool = False) -> str:
    """An interval in a column of its own.

    >>> bracketed((-0.01, 0.2), "auc"), bracketed((0, 0), "auc")
    ('[-0.010, 0.200]', '[0, 0]')
    """
    if ci is None:
        return UNDEFINED
    ends = ", ".join(level(end, metric) if end else "0" for end in ci)
    return f"[{ends}]" + FEW_USERS_MARK * has_few_users


def sized(value: float | None, ci: Sequence[float] | None, metric: str) -> str:
    """A difference within a sentence.

    >>> sized(0.1, (-0.01, 0.2), "auc")
    '+0.100 (-0.010 to +0.200)'
    """
    return f"{signed(value, metric)} ({signed_between(ci, metric) if ci else 'no interval'})"


def with_interval(value: float | None, ci: Sequence[float] | None, metric: str) -> str:
    if ci is None or not any(ci):
        return signed(value, metric)
    return f"{signed(value, metric)} ({signed(ci[0], metric)}, {signed(ci[1], metric)})"


def percent(share: float | None, sign: str = "") -> str:
    """Only a share of exactly nothing reads as zero.

    >>> percent(0), percent(0.00033), percent(0.1304, "+")
    ('0.0%', '0.033%', '+13.0%')
    """
    if share is None:
        return UNDEFINED
    digits = ".2g" if 0 < abs(share) < 0.0005 else ".1f"
    return f"{100 * share:{sign if share else ''}{digits}}%"


def span(ci: Sequence[float] | None, sign: str = "") -> str:
    """The interval of a share."""
    return " to ".join(percent(end, sign) for end in ci) if ci else "no interval"


def whole_percent(share: float | None) -> str:
    return _number(share, ".0%")


def relative(change: float | None) -> str:
    return _number(change, "+.1%")


def hundredths(value: float | None, sign: str = "") -> str:
    """A correlation, or a figure in brief."""
    return _number(value, f"{sign}.2f")


def few_users_note(users: int) -> str:
    return f"{FEW_USERS_MARK} Rests on under {users} users: may be too narrow."


def printable(text: str) -> str:
    """With no escape code or other control character, but for tabs and line feeds."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def p_value(p: float | None) -> str:
    return "no test" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def parameter_count(count: float) -> str:
    count = float(f"{count:.3g}")
    return f"{count / 1e9:,g} billion" if count >= 1e9 else f"{count / 1e6:,g} million"


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(89), duration(600), duration(77_400), duration(4e6)
    ('1 s', '89 s', '10.0 min', '21.5 h', '1,111.1 h')
    """
    if seconds < 120:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.1f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def named(metric: str) -> str:
    """A built-in metric as papers write it. Any other keeps the name that its author gave it.

    >>> named("ndcg@10"), named("recall@10"), named("myMetric@5")
    ('nDCG@10', 'Recall@10', 'myMetric@5')
    """
    name, at, cutoff = metric.partition("@")
    return _METRICS.get(name, name) + at + cutoff


def _number(value: float | None, form: str) -> str:
    return UNDEFINED if value is None else format(value, form)
