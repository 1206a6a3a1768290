"""What `screen` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.results.screen import ScreenResult


@dataclass(frozen=True, repr=False)
class Screening:
    """A finished screen, as `screen` returns it."""

    folder: Path
    """Holds its files."""
    _rows: pd.DataFrame
    _result: ScreenResult

    @property
    def rows(self) -> pd.DataFrame:
        """A row per scored row: `user_id, item_id, label, popularity, known, score`, and unless
        the screen abstained, `suspicion, stratum, flagged`."""
        return self._rows.copy()

    @property
    def results(self) -> pd.DataFrame:
        """A row per metric and slice, with the columns of `results` in the JSON document."""
        return self._result.table("results")

    @property
    def verdict(self) -> str:
        """What the screen shows, in a few sentences."""
        return self._result.verdict

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench screen --json` prints."""
        return self._result.to_dict()

    def __repr__(self) -> str:
        return f"<Screening: {self.verdict}>"
