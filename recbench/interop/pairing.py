"""Laying two sides' predictions row by row, if they were asked the same."""

from typing import Any

import numpy as np
import pandas as pd

from recbench.core.arrays import Ints
from recbench.core.errors import InputError, blaming
from recbench.core.options import flatten
from recbench.interop.sides import Side
from recbench.readers.predictions import PAIR, name_pair
from recbench.results.evaluation import EvalResult
from recbench.tasks.choice import TASKS

_EXPOSURES = ("seen", "hinted", "unexposed")
_PROTOCOL = ("dataset.name", "sample", "split.", "task.", "history.mode", "score_on")


def pair_rows(a: Side, b: Side) -> tuple[pd.DataFrame, list[str]]:
    """`user_id, item_id, label, exposure`, with A as `clean` and B as `dirty`; and notes."""
    _require_one_protocol(a, b)
    labelled = [side for side in (a, b) if side.file.has("label")]
    if not labelled:
        raise InputError(
            "Neither side has a column `label`. Give each file to `recbench score`, and compare "
            "the results."
        )
    lead = labelled[0]
    table, ledgers = _rows(lead).reset_index(drop=True), []
    for arm, side in (("clean", a), ("dirty", b)):
        if not side.file.has("label"):
            table[arm] = side.file.scores_for(table, side.column, f"the rows of {lead.letter}")
            continue
        own = _rows(side)
        places = _places(side, own, lead, table[list(own)])
        needed = own["label"] == 1 if side.ranks else None
        for suffix in TASKS[side.task].suffixes:
            table[arm + suffix] = side.file.numbers(side.column + suffix, needed)[places]
        if side.column == "dirty" and side.file.has("exposure"):
            ledgers.append(_ledger(side)[places])
    table["exposure"], notes = _shared_ledger(ledgers)
    return table, notes


def _require_one_protocol(a: Side, b: Side) -> None:
    if a.ranks != b.ranks:
        ranked, other = (a, b) if a.ranks else (b, a)
        cure = "Run both under one --task" if other.column != "score" else "Use `recbench score`"
        raise InputError(
            f"{ranked.letter} holds places under topn, and {other.letter} does not. {cure}."
        )
    if a.ranks and (unknown := [side for side in (a, b) if side.protocol is None]):
        raise InputError(
            f"{unknown[0].name} does not say against which items its targets were ranked. Name "
            "its result folder, or the predictions.parquet in it."
        )
    asked_otherwise = a.protocol and b.protocol and a.protocol != b.protocol
    if asked_otherwise or (a.run and b.run and _learned_otherwise(a.run, b.run)):
        what = "rows, labels or candidates" if a.ranks else "rows or labels"
        cause = _differences(a.run, b.run) if a.run and b.run else ""
        raise InputError(
            f"A and B ran under different protocols, and are never paired: "
            f"{cause or f'their {what} differ'}. Run both on the same rows, with the same "
            "data, split and task."
        )


def _learned_otherwise(a: EvalResult, b: EvalResult) -> bool:
    """The same scored rows are another question with other training rows, or rolling histories."""
    return a.rows != b.rows or a.settings.history.mode != b.settings.history.mode


def _differences(a: EvalResult, b: EvalResult) -> str:
    first, second = _protocol_settings(a), _protocol_settings(b)
    found = [
        f"{name.removesuffix('.name')} is {first.get(name)} in A and {second.get(name)} in B"
        for name in first | second
        if first.get(name) != second.get(name)
    ]
    return "; ".join(["their data differ"] * (a.fingerprint != b.fingerprint) + found[:3])


def _protocol_settings(run: EvalResult) -> dict[str, Any]:
    settings = flatten(run.settings.model_dump(mode="json", exclude={"task": {"k", "metrics"}}))
    return {name: value for name, value in settings.items() if name.startswith(_PROTOCOL)}


def _rows(side: Side) -> pd.DataFrame:
    file, labels = side.file, side.file.numbers("label")
    if (odd := ~np.isin(labels, (0, 1))).any():
        raise file.fault(odd, "the label is neither 0 nor 1", "Mend it")
    if (no_item := file.pairs["item_id"].isna()).any():
        raise file.fault(no_item, "no item", "Mend it")
    return file.pairs.assign(label=labels.astype("int64"))


def _places(side: Side, own: pd.DataFrame, lead: Side, wanted: pd.DataFrame) -> Ints:
    """Rows with one user, item and label count alike in every metric, so any match will do."""
    with blaming("A and B have different rows.", InputError):
        side.file.places_of(wanted[PAIR], own[PAIR], f"the rows of {lead.letter}")
    likes = [rows.groupby(PAIR)["label"].sum() for rows in (own, wanted)]
    if (differing := likes[0] != likes[1]).any():
        raise InputError(
            f"A and B give different labels to {differing.sum():,} of their rows, such as "
            f"{name_pair(likes[0][differing].reset_index())}. Use one task.threshold for both."
        )
    return side.file.places_of(wanted, own, f"the rows of {lead.letter}")


def _ledger(side: Side) -> np.ndarray:
    exposure = side.file.texts("exposure")
    if (odd := ~exposure.isin(_EXPOSURES)).any():
        raise side.file.fault(odd, f"the exposure is none of {', '.join(_EXPOSURES)}", "Mend it")
    return np.asarray(exposure, object)


def _shared_ledger(ledgers: list[np.ndarray]) -> tuple[np.ndarray | str, list[str]]:
    """Only a dirty arm was exposed to anything. Two must agree on what."""
    if not ledgers:
        return "unexposed", []
    first, last = ledgers[0], ledgers[-1]
    if ((first == "seen") != (last == "seen")).any():
        return "unexposed", ["A and B were leaked different rows, so there are no slices."]
    if (first != last).any():
        note = "The leaks of A and B hint at different rows, so there is no hinted slice."
        return np.where(first == "seen", "seen", "unexposed"), [note]
    return first, []
