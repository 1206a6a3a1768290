"""An audit's shares in words, each beside its chance level."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from recbench.reporting.blocks import Cell
from recbench.reporting.formatting import UNDEFINED
from recbench.reporting.formatting import between as between  # SHIM
from recbench.reporting.formatting import p_value as p_value  # SHIM
from recbench.reporting.formatting import parameter_count as parameter_count  # SHIM
from recbench.reporting.formatting import percent as percent  # SHIM
from recbench.reporting.formatting import span as span  # SHIM

Record: TypeAlias = Mapping[str, Any]
"""An entry in one of the lists of `audit.json`."""

TIERS = ("top", "middle", "bottom")
MATCHES = ("exact", "fuzzy")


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
