"""The task like: will this user like this item?"""

from copy import copy
from functools import cached_property
from typing import Self

import pandas as pd

from recbench.core.digests import digest, table_key
from recbench.data.rows import FEATURES
from recbench.metrics.scores import checked_scores
from recbench.model import Model
from recbench.tasks.base import PAIR, Predictions, Task
from recbench.tasks.transcribing import ask


class Like(Task):
    baseline = "item-rate"
    metrics = ("auc", "uauc")
    criterion = "auc"
    contains = ("scores", "probabilities")
    ranks = False

    @cached_property
    def protocol(self) -> str:
        return digest(["like", self.rows.history.mode, self.scored[[*PAIR, "label"]]])

    @property
    def asked(self) -> pd.DataFrame:
        return self.scored[FEATURES]

    def asking(self, asked: pd.DataFrame) -> Self:
        other = copy(self)
        other.scored = asked.assign(label=self.scored["label"])
        vars(other).pop("_asked_key", None)
        return other

    def queries(self) -> str:
        return self._asked_key

    @cached_property
    def _asked_key(self) -> str:
        return table_key(self.asked)

    def predict(self, model: Model) -> Predictions:
        rows = self.asked
        return Predictions(checked_scores(ask(model.score, rows), rows, self._part)[:, None])
