"""A document's records as a DataFrame that can be sorted, filtered and plotted as it is."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

# Any other column that may be null throughout holds numbers.
_NO_NUMBERS = {"adapter", "backbone", "channel", "finding", "guesser", "lacks", "leak", "rival"}
_NO_NUMBERS |= {"flagged", "used_dirty_backbone"}


def is_interval(key: str) -> bool:
    return key == "ci" or key.endswith("_ci")


def frame(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """An undefined number is NaN, and each interval has its ends beside it.

    >>> frame([{"delta": None, "ci": [0.1, 0.3]}])
       delta          ci  ci_low  ci_high
    0    NaN  [0.1, 0.3]     0.1      0.3
    """
    table = pd.DataFrame(map(_with_ends, records))
    empty = table.columns[table.isna().all()]
    numbers = (name for name in empty if name not in _NO_NUMBERS and not is_interval(name))
    return table.astype(dict.fromkeys(numbers, float))


def _with_ends(record: Mapping[str, Any]) -> dict[str, Any]:
    columns = {}
    for key, value in record.items():
        columns[key] = value
        if is_interval(key):
            columns[f"{key}_low"], columns[f"{key}_high"] = value or (None, None)
    return columns
