"""A recbench model that is one of RecBole's general, pairwise recommenders."""

from functools import partial
from typing import Any, ClassVar

import pandas as pd
from pydantic import Field

from recbench.evaluation.metrics import Floats
from recbench.model import Model
from recbench.options import Options as BaseOptions
from recbench.training import Training


class RecBoleModel(Model):
    """Name RecBole's class in `recbole_name`. Options that a subclass adds go to RecBole."""

    recbole_name: ClassVar[str]

    class Options(BaseOptions):
        training: Training = Training(
            epochs=100, batch_size=256, learning_rate=3e-3, weight_decay=0.0
        )
        patience: int = Field(20, gt=0)
        """Stop after this many epochs without a better validation AUC, or nDCG@10 under topn."""

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        from recbench.classic.adapter import Recommender

        parameters: dict[str, Any] = self.options.model_dump(
            exclude=set(RecBoleModel.Options.model_fields)
        )
        # These models read any row as a sign of interest, so they get the liked rows only.
        liked = train[train["label"] == 1]
        self._recommender = Recommender(self.recbole_name, parameters, liked, self.context)
        stage = self.context.stages.build(
            "recbole",
            partial(
                self._recommender.train, train, valid, self.options.training, self.options.patience
            ),
            inputs={"class": self.recbole_name, "options": self.options, "rows": [train, valid]},
            code=[RecBoleModel],
        )
        self._recommender.load(stage.folder)
        self.context.log.add("training", stage.facts)
        self._chosen = self.options.training.as_chosen(stage.facts)

    def refit(self, train: pd.DataFrame) -> None:
        self.options = self.options.model_copy(update={"training": self._chosen})
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> Floats:
        return self._recommender.score(rows)

    def score_catalogue(self, users: pd.DataFrame) -> Floats:
        positions = pd.Index(self.context.users).get_indexer(users["user_id"])
        return self._recommender.score_catalogue(positions)
