"""A finished screen."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recbench.outcomes.base import Citable
from recbench.reporting.blocks import Section
from recbench.reporting.views.plots import screened_scores
from recbench.reporting.views.screen import screen_page, screen_view
from recbench.results.screen import ScreenResult


@dataclass(frozen=True, repr=False)
class Screening(Citable[str]):
    """A finished screen, as `screen` returns it."""

    folder: Path
    """Holds its files."""
    rows: pd.DataFrame
    """A row per scored row: `user_id, item_id, label, popularity, known, score`, the score of
    each rewritten version, and unless the screen abstained, `suspicion, stratum, flagged`."""
    _result: ScreenResult

    @property
    def checks(self) -> pd.DataFrame:
        """A row for each check, with what it found or lacked."""
        return self._result.table("checks")

    def _view(self) -> Section:
        return screen_view(self._result)

    def _plots(self) -> Section:
        # Release 0.1.0 stored too little for a page.
        page = [screen_page(self._result)] if self._result.estimate else []
        return Section("", [*page, screened_scores(self._result)])
