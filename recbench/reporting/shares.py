"""An audit's shares in words, each beside its chance level."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from recbench.reporting.blocks import Cell
from recbench.reporting.wording import UNDEFINED, level

Record: TypeAlias = Mapping[str, Any]
"""An entry in one of the lists of `audit.json`."""

TIERS = ("top", "middle", "bottom")
MATCHES = ("exact", "fuzzy")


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
    return " to ".join(percent(end, sign) for end in ci) if ci else "no interval"


def between(ci: Sequence[float] | None, metric: str) -> str:
    return " to ".join(level(end, metric) for end in ci) if ci else "no interval"


def parameter_count(count: float) -> str:
    rounded = float(f"{count:.3g}")
    unit, scale = ("billion", 1e9) if rounded >= 1e9 else ("million", 1e6)
    return f"{rounded / scale:,g} {unit}"


def p_value(p: float | None) -> str:
    return "no test" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def beside_chance(record: Record | None, *more: str) -> Cell:
    if record is None:
        return Cell()
    if record["coverage"] is None:
        return Cell(UNDEFINED, ("no row scored", *more))
    below = span(record["ci"]), f"chance {percent(record['chance'])}", *more
    if record.get("failed") and scored(record) not in more:
        below += (scored(record),)
    return Cell(percent(record["coverage"]), below, bool(record.get("flagged")))


def often_failed(result: Record) -> bool:
    """Then coverage may flatter: a model tends to ramble or refuse where it does not know."""
    return bool(result["coverage"] and result["failed"] > 0.1 * result["asked"])


def scored(record: Record) -> str:
    failed = f", {record['failed']:,} failed" if record.get("failed") else ""
    return f"{record['n']:,} scored{failed}"


def grouped(records: Iterable[Record], *keys: str) -> dict[str, list[Record]]:
    """In the order of first mention, under names such as `few-shot, exact`."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(", ".join(str(record[key]) for key in keys), []).append(record)
    return groups


def one(records: Iterable[Record], **wanted: object) -> Record | None:
    return next((each for each in records if wanted.items() <= each.items()), None)


def flat(record: Record) -> dict[str, Any]:
    """For a spreadsheet, in which each end of an interval needs a column."""
    columns: dict[str, Any] = {}
    for key, value in record.items():
        if key == "ci" or key.endswith("_ci"):
            columns[f"{key}_low"], columns[f"{key}_high"] = value or (None, None)
        else:
            columns[key] = value
    return columns
