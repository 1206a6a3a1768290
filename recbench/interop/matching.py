"""Matching a file's rows to the rows that were asked for, one to one."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbench.core.arrays import Floats, Ints
from recbench.core.errors import InputError
from recbench.readers.predictions import PAIR, PredictionFile, name_pair

IDS_ARE_TEXT = "ids are text, so 007 is not 7"


def scores_for(rows: pd.DataFrame, file: PredictionFile, column: str, whose: str) -> Floats:
    """The file's score for each of `rows`. `whose` says in messages which rows those are."""
    scores = file.numbers(column)
    wanted, given = rows[PAIR], file.pairs
    if wanted.duplicated().any():
        if file.has("row"):
            wanted = wanted.assign(row=np.arange(len(wanted), dtype=float))
            given = given.assign(row=file.numbers("row"))
        else:
            _require_one_score_a_pair(wanted, file, scores)
    return scores[places_in(file, given, wanted, whose)]


def places_in(file: PredictionFile, given: pd.DataFrame, wanted: pd.DataFrame, whose: str) -> Ints:
    """Where each wanted row stands among the given ones. Equal rows are taken in their order."""
    keys = pd.concat([given, wanted]).groupby(list(wanted), dropna=False).ngroup().to_numpy()
    own, asked = keys[: len(given)], keys[len(given) :]
    if (unknown := ~np.isin(own, asked)).any():
        kind = "row, user and item" if "row" in wanted else "user and item"
        cure = f"Give exactly those rows; {IDS_ARE_TEXT}"
        raise file.fault(unknown, f"no such {kind} among {whose}", cure)
    numbered_own, numbered_asked = _numbered(own), _numbered(asked)
    if (surplus := ~numbered_own.isin(numbered_asked)).any():
        raise file.fault(surplus, f"a duplicate, which {whose} do not have", "Give each row once")
    places: Ints = numbered_own.get_indexer(numbered_asked)
    if (missing := places < 0).any():
        raise InputError(
            f"{file.source} lacks {missing.sum():,} of {whose} ({len(wanted):,} in all), such as "
            f"{name_pair(wanted[missing])}. Score every row, cold ones too."
        )
    return places


def _numbered(keys: ArrayLike) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])


def _require_one_score_a_pair(wanted: pd.DataFrame, file: PredictionFile, scores: Floats) -> None:
    """Otherwise the order of the lines would decide which label a score meets."""
    recurring = pd.MultiIndex.from_frame(wanted[wanted.duplicated()])
    distinct = file.pairs.assign(score=scores).groupby(PAIR)["score"].transform("nunique")
    unclear = (distinct > 1) & pd.MultiIndex.from_frame(file.pairs).isin(recurring)
    if unclear.any():
        what = "this user and item are scored more than once, and nothing tells the rows apart"
        raise file.fault(unclear, what, "Keep the export's column `row`")
