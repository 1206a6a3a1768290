"""Fitting and asking a model as one arm of a run does, but with each step open to a check."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from recbench.data.rows import FEATURES
from recbench.evaluation.metrics import Floats
from recbench.evaluation.scores import checked_catalogue, checked_scores
from recbench.model import Context
from recbench.runs.chosen import ChosenModel
from recbench.stages.digests import derive_seed, digest
from recbench.training.devices import deterministic
from recbench.training.randomness import seeded


class Fitted:
    def __init__(
        self, chosen: ChosenModel, context: Context, train: pd.DataFrame, valid: pd.DataFrame
    ) -> None:
        self.stages = replace(context.stages, used=[], owner=digest([train, valid]))
        self._context = replace(context, stages=self.stages)
        with self._as_in_an_arm():
            self._model = chosen.plugin(chosen.options, self._context)
            self._model.fit(train.copy(), valid.copy())

    def refit(self, train: pd.DataFrame) -> None:
        self.stages.owner = digest([self.stages.owner, "refit"])
        with self._as_in_an_arm():
            self._model.refit(train.copy())

    def score(self, rows: pd.DataFrame, luck: int = 0) -> Floats:
        """Another `luck` puts the global generators in another state."""
        rows = rows[FEATURES].reset_index(drop=True)
        with self._as_in_an_arm(luck):
            # A copy, since a model may fill the same array again.
            return checked_scores(self._model.score(rows.copy()), rows, "test").copy()

    def score_catalogue(self, users: pd.DataFrame) -> Floats | None:
        with self._as_in_an_arm():
            scores = self._model.score_catalogue(users.reset_index(drop=True))
        if scores is None:
            return None
        return checked_catalogue(scores, list(users["user_id"]), self._context.items).copy()

    @contextmanager
    def _as_in_an_arm(self, luck: int = 0) -> Iterator[None]:
        with deterministic(), seeded(derive_seed(self._context.seed, "model", luck)):
            yield
