"""The figures of the studies, kept beside the manual. They name no user and no item."""

from pathlib import Path
from typing import Any

import pandas as pd

import recbench
from recbench.metrics.results import WOULD_BE_SEEN

FOLDER = Path(__file__).with_name("stored")
FORMAT = 1
_TABLES = ("effects", "seeds", "published", "winners", "tuning", "mitigations")
_METRICS = {"auc", "uauc", "ndcg@10", "verbatim"}
_SLICES = {"all", "seen", WOULD_BE_SEEN, "unseen", "leaked", "unleaked"}
_NEEDLESS = ["dataset", "backbone", "channel", "preset", "first_look", "ci", "relative_ci"]


def read(table: str, study: str) -> pd.DataFrame:
    """The rows that a control would have leaked count as its seen rows."""
    rows = pd.read_csv(FOLDER / f"{table}.csv").replace({"slice": {WOULD_BE_SEEN: "seen"}})
    return rows[rows["study"] == study]


def store(outcome: recbench.Sweep | recbench.Evaluation) -> None:
    store_tables(*_named(outcome))


def store_tables(study: str, tables: dict[str, pd.DataFrame]) -> None:
    """In place of that study's earlier figures."""
    for name, rows in tables.items():
        file = FOLDER / f"{name}.csv"
        rows.insert(0, "study", study)
        others = [pd.read_csv(file).query("study != @study")] if file.exists() else []
        every = pd.concat([*others, rows]).sort_values("study", kind="stable")
        every.to_csv(file, index=False, float_format="%.6g")


def _named(outcome: recbench.Sweep | recbench.Evaluation) -> tuple[str, dict[str, pd.DataFrame]]:
    document = outcome.to_dict()
    if isinstance(outcome, recbench.Evaluation):
        tables = {"results": _cited(outcome.results), "studies": _origin([document])}
        return f"{document['model']}-{document['leak']}", tables
    if outcome.failed:
        raise SystemExit(f"{len(outcome.failed)} cells of {outcome.folder} failed. Run it again.")
    found = outcome.tables
    tables = {name: _cited(found[name]) for name in _TABLES if not found[name].empty}
    return document["name"], tables | {"studies": _origin(document["cells"])}


def _cited(rows: pd.DataFrame) -> pd.DataFrame:
    for column, kept in {"metric": _METRICS, "slice": _SLICES}.items():
        rows = rows[rows[column].isin(kept)] if column in rows else rows
    return rows.drop(columns=_NEEDLESS, errors="ignore")


def _origin(cells: list[dict[str, Any]]) -> pd.DataFrame:
    facts = {"format": FORMAT, "cells": len(cells), "device": cells[0]["device"]}
    return pd.DataFrame([facts | cells[0]["versions"]])
