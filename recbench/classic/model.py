"""A recbench model that is one of RecBole's general or sequential recommenders."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from recbench.core.arrays import Floats
from recbench.core.digests import table_key
from recbench.core.errors import InputError
from recbench.core.options import Options as BaseOptions
from recbench.model import Model, Range, SearchSpace
from recbench.training.plan import Training


class RecBoleModel(Model):
    """Name RecBole's class in `recbole_name`. Options that a subclass adds go to RecBole.

    A model that is fitted in closed form derives its `Options` from `recbench.Options`.
    """

    recbole_name: ClassVar[str]
    learns_dislikes: ClassVar[bool] = False
    """Under like, train `predict` as the logit of a like. Otherwise only likes are fitted."""
    search_space: ClassVar[SearchSpace] = {
        "training.learning_rate": Range(3e-4, 3e-2),
        "penalty": Range(0.01, 30.0),
    }
    shares_training: ClassVar[bool] = False
    """Train once for all who ask with the same rows and options, and log under its name."""

    class Options(BaseOptions):
        training: Training = Training(
            epochs=100, batch_size=256, learning_rate=3e-3, weight_decay=0.0
        )
        penalty: float = Field(0.0, ge=0)
        """Divided by the training rows and added to weight_decay, so it suits data of any size."""
        patience: int = Field(20, gt=0)
        """Stop after this many epochs without a better validation AUC, or nDCG@10 under topn."""

    def network_class(self) -> Any:
        """Override it to give a RecBole class of your own."""
        from recbole.utils import get_model

        return get_model(self.recbole_name)

    def parameters(self) -> dict[str, Any]:
        """The settings that RecBole gets, over its own defaults."""
        return dict(self.options.model_dump(exclude=set(RecBoleModel.Options.model_fields)))

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        from recbench.classic.adapter import Recommender
        from recbench.classic.training import train_network

        context = self.context
        self._recommender = Recommender(self.network_class(), self.parameters(), train, context)
        if self._recommender.is_closed_form:
            return
        if not isinstance(self.options, RecBoleModel.Options):
            raise InputError(f"The Options of {self.name} must subclass RecBoleModel.Options.")
        on_labels = self.learns_dislikes and context.task == "like"
        stage = context.stages.build(
            "recbole",
            partial(train_network, self._recommender, valid, self.options, on_labels),
            inputs={
                "model": [type(self).__qualname__, self.name, self.options, self.parameters()],
                "task": [context.task, context.history_length, on_labels],
                "rows": [table_key(train), table_key(valid)],
            },
            shared=self.shares_training,
            code=[type(self)],
        )
        self._recommender.load(stage.folder)
        context.log.add(self.name if self.shares_training else "training", stage.facts)
        self._chosen = {"training": self.options.training.as_chosen(stage.facts)}

    def refit(self, train: pd.DataFrame) -> None:
        if not self._recommender.is_closed_form:
            self.options = self.options.model_copy(update=self._chosen)
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> Floats:
        return self._recommender.score(rows)

    def score_catalogue(self, users: pd.DataFrame) -> np.ndarray:
        return self._recommender.score_catalogue(users)

    def read(self, method: str, rows: pd.DataFrame) -> np.ndarray:
        """What a method of the fitted network gives for each row. It is called like `predict`."""
        recommender = self._recommender
        return recommender.read(getattr(recommender.network, method), recommender.fields(rows))
