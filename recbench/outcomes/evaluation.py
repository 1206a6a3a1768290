"""A finished evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recbench.cache.stages import Stage
from recbench.outcomes.base import Citable
from recbench.outcomes.inspection import Inspection, inspect_user
from recbench.reporting.blocks import Section
from recbench.reporting.views.evaluation import evaluation_page, evaluation_view
from recbench.results.evaluation import CaseStudies, EvalResult
from recbench.results.files import TRANSCRIPT
from recbench.store.reading import optional_table


@dataclass(frozen=True, repr=False)
class Evaluation(Citable[str]):
    """A finished evaluation, as `evaluate` and `score` return it."""

    predictions: pd.DataFrame
    """A row per test row: `user_id, item_id, label, exposure, clean, dirty, baseline`."""
    folder: Path
    """Holds its files."""
    _result: EvalResult
    _stages: Sequence[Stage] = ()

    @property
    def exposure_effects(self) -> pd.DataFrame:
        """Δseen − Δunseen for each metric."""
        return self._result.table("exposure_effects")

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self._result.report

    @property
    def transcript(self) -> pd.DataFrame | None:
        """What each arm's language model was asked, and what it wrote. None if there was none."""
        return optional_table(self.folder / TRANSCRIPT)

    def inspect(self, user: str | int) -> Inspection:
        """One user's history, prompts, answers or lists in both arms, and leaked rows."""
        return inspect_user(str(user), self._result, self.folder)

    def _view(self) -> Section:
        return evaluation_view(self._result)

    def _plots(self) -> Section:
        return evaluation_page(self._result, "", CaseStudies(cases=[]))

    def __repr__(self) -> str:
        return f"<Evaluation of {self._result.title}: {self.verdict}>"
