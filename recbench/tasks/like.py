"""The task like: will this user like this item?"""

from functools import cached_property

import pandas as pd

from recbench.core.digests import digest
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

    def queries(self) -> pd.DataFrame:
        return self.scored[FEATURES]

    def predict(self, model: Model) -> Predictions:
        rows = self.queries()
        return Predictions(checked_scores(ask(model.score, rows), rows, self._part)[:, None])
