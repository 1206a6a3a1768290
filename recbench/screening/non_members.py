"""The scored rows that the user knows the backbone has not met."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from recbench.core.errors import InputError
from recbench.experiment.chosen import Experiment
from recbench.experiment.request import Data
from recbench.readers.predictions import PAIR, PredictionFile, name_pair
from recbench.screening.flagging import Mask

Moment: TypeAlias = str | float | date

# Nearer the calendar's ends, a time cannot be written out again.
_YEARS = range(1000, 9000)
_NUMBER = re.compile(r"\d+(\.\d+)?")
_YEAR_OR_COMPACT_DATE = re.compile(r"(19|20)\d\d(\d\d){0,2}")


def unix_seconds(moment: Moment) -> float:
    """A day stands for its end, since the backbone may have met any event of that day."""
    read = _parsed(str(moment) if isinstance(moment, Real) else moment)
    if isinstance(read, float):
        return read
    if not isinstance(read, date) or read.year not in _YEARS:
        raise InputError(
            f"--after takes a day such as 2023-09-30, a time such as 2023-09-30T12:00, or Unix "
            f"seconds, but got {moment!r}."
        )
    end = read if isinstance(read, datetime) else datetime.combine(read, time.max)
    return end.replace(tzinfo=end.tzinfo or UTC).timestamp()


def _parsed(moment: object) -> object:
    if not isinstance(moment, str):
        return moment
    if _NUMBER.fullmatch(moment):
        # Read as seconds, a year or milliseconds would pass for a time that nobody meant.
        is_seconds = float(moment) < 1e11 and not _YEAR_OR_COMPACT_DATE.fullmatch(moment)
        return float(moment) if is_seconds else None
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(moment)
    return None


def known_non_members(
    experiment: Experiment, after: float | None, pairs: Data | None
) -> tuple[Mask, list[str]]:
    """Those that are later than `after` or among `pairs`; and notes.

    Training rows cannot serve: their histories are built otherwise, and so is their text.
    """
    scored = experiment.rows.to_score()
    known, notes = np.zeros(len(scored), bool), []
    if after is not None:
        if "timestamp" not in experiment.split.events:
            raise InputError("--after needs times, and this data has none. Use --non-members.")
        known |= scored["timestamp"].to_numpy() > after
    if pairs is not None:
        listed, part = PredictionFile(pairs), experiment.rows.scored_part
        named, own = (pd.MultiIndex.from_frame(each[PAIR]) for each in (listed.pairs, scored))
        unused = ~named.isin(own)
        if unused.all():
            raise InputError(
                f"No pair in {listed.source} is a {part} row; the first is "
                f"{name_pair(listed.pairs)}. `recbench export` writes the {part} rows."
            )
        if unused.any():
            notes.append(f"{unused.sum():,} of the named pairs are no {part} rows, and are unused.")
        known |= own.isin(named)
    return known, notes
