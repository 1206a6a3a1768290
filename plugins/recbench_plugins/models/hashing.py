from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

import recbench
from recbench import Range
from recbench.training import Training


@recbench.register("model", "binllm-hash")
class HashModel(recbench.Model):
    """BinLLM's collaborative model on its own: the dot product of two ±1 codes."""

    tasks = ("like",)
    search_space: ClassVar = {
        "bits": [8, 16, 32],
        "logit_scale": Range(0.03, 1.0),
        "training.learning_rate": Range(1e-3, 3e-2),
        "training.weight_decay": Range(1e-5, 1e-2),
    }

    class Options(recbench.Options):
        bits: int = Field(8, gt=0)
        """The length of a code."""
        dimensions: int = Field(32, gt=0)
        """The length of the embeddings from which codes are made."""
        logit_scale: float = Field(0.25, gt=0)
        """Multiplies the dot product in the loss. The paper's 1 overfits a small data set."""
        binarise_step: float = Field(0.02, ge=0, le=1)
        """How much the chance of binarising a coordinate rises every second epoch."""
        training: Training = Training(
            epochs=150, batch_size=1024, learning_rate=1e-2, weight_decay=2e-3
        )

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        from recbench_plugins.models._hash_network import CODES, train_codes

        train, valid = (part[["user_id", "item_id", "label"]] for part in (train, valid))
        inputs = {"options": self.options, "rows": [train, valid]}
        make = partial(train_codes, train, valid, self.options, self.context)
        stage = self.context.stages.build("hash", make, inputs=inputs, shared=True)
        self.context.log.add("hash", stage.facts)
        with np.load(stage.folder / CODES) as stored:
            self._users, self._items = stored["users"], stored["items"]
        self._chosen = self.options.training.as_chosen(stage.facts)

    def refit(self, train: pd.DataFrame) -> None:
        self.options = self.options.model_copy(update={"training": self._chosen})
        self.fit(train, train.iloc[:0])

    def codes(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The code of each row's user, and of its item."""
        users, items = self.context.positions(rows)
        return self._users[users], self._items[items]

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        users, items = self.codes(rows)
        return np.asarray((users * items).sum(axis=1, dtype=np.int64))
