"""Fitting and asking a model as one arm of a run does, but with each step open to a check."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.core.digests import derive_seed, digest
from recbench.core.log import Log
from recbench.data.rows import FEATURES
from recbench.experiment.arms import with_llm
from recbench.experiment.chosen import ChosenModel
from recbench.metrics.scores import checked_catalogue, checked_scores
from recbench.metrics.targets import CHOOSING_LENGTH
from recbench.model import Context, only_lists
from recbench.tasks.listed import checked_lists


class Fitted:
    def __init__(
        self, chosen: ChosenModel, context: Context, train: pd.DataFrame, valid: pd.DataFrame
    ) -> None:
        owner = digest([train, valid, context.backbone and context.backbone.key])
        self.stages = replace(context.stages, used=[], owner=owner)
        self.log = Log()
        self._context = with_llm(replace(context, stages=self.stages, log=self.log))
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
            if only_lists(type(self._model)):
                return self._places(rows)
            # A copy, since a model may fill the same array again.
            return checked_scores(self._model.score(rows.copy()), rows, "test").copy()

    def score_catalogue(self, users: pd.DataFrame) -> Floats | None:
        with self._as_in_an_arm():
            scores = self._model.score_catalogue(users.reset_index(drop=True))
        if scores is None:
            return None
        return checked_catalogue(scores, list(users["user_id"]), self._context.items).copy()

    def _places(self, rows: pd.DataFrame) -> Floats:
        """Of each row's item in its user's list, or zero."""
        # A stored reply would be the same whatever the model did.
        shutil.rmtree(self._context.replies, ignore_errors=True)
        users = rows.drop_duplicates("user_id", ignore_index=True)
        ids = list(users["user_id"])
        given = self._model.recommend(users.drop(columns=["item_id", "title"]), CHOOSING_LENGTH)
        lists = dict(zip(ids, checked_lists(given, ids, self._context.titles), strict=True))
        pairs = zip(rows["user_id"].map(lists), rows["item_id"], strict=True)
        return np.array([own.index(item) + 1.0 if item in own else 0.0 for own, item in pairs])

    @contextmanager
    def _as_in_an_arm(self, luck: int = 0) -> Iterator[None]:
        from recbench.training.devices import deterministic, seeded

        with deterministic(), seeded(derive_seed(self._context.seed, "model", luck)):
            yield
