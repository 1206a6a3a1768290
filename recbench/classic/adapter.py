"""One of RecBole's general or sequential networks, on our rows.

RecBole lends its networks and negative sampling. Its trainer, logger and evaluator are never used,
so it writes no files and computes no metric.
"""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import construct_transform
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import ModelType

from recbench.classic.contained import Config, Dataset, building
from recbench.core.arrays import Floats, Ints
from recbench.core.digests import derive_seed
from recbench.core.errors import InputError
from recbench.model import Context
from recbench.training.devices import seeded

_WEIGHTS = "weights.pt"
_PAIRS_AT_ONCE = 8192
_USERS_AT_ONCE = 256
# Histories are padded to this, since some networks need a width of several items.
_NARROWEST = 5


class Recommender:
    def __init__(
        self, kind: Any, parameters: dict[str, Any], train: pd.DataFrame, context: Context
    ) -> None:
        # Importing RecBole's sequential models turns this on, which slows all later gradients.
        torch.set_anomaly_enabled(False)
        self.name, self.train, self.context = kind.__name__, train, context
        # RecBole reads any row as a sign of interest, so it gets the liked rows only.
        self.liked = liked = train if train["label"].all() else train[train["label"] == 1]
        self.seed = derive_seed(context.seed, "recbole")
        self._reads_history = kind.type == ModelType.SEQUENTIAL
        self.is_closed_form = kind.type == ModelType.TRADITIONAL
        if self._reads_history and not context.history_length:
            raise InputError(f"{self.name} reads histories, but history.length is 0.")
        # RecBole evaluates text settings as code, so the device goes in as an object.
        settings = parameters | {"device": torch.device(context.device), "seed": self.seed}
        settings["MAX_ITEM_LIST_LENGTH"] = self._width = max(context.history_length, _NARROWEST)
        self.config = Config(model=kind, dataset="recbench", config_dict=settings)
        # RecBole cannot read an empty history, so one more item stands for it.
        items = len(context.items) + self._reads_history
        self.data = Dataset(self.config, context.positions(liked), len(context.users), items)
        if self._reads_history:
            self.data.add_histories(self._histories(liked), self._width)
        # It names the fields that it will add to training batches, and the network reads those.
        construct_transform(self.config)
        self.network = self._new_network()

    def save(self, folder: Path) -> None:
        torch.save(self.network.state_dict(), folder / _WEIGHTS)

    def load(self, folder: Path) -> None:
        """Into a new network: graph models keep the vectors of their last validation."""
        stored = torch.load(folder / _WEIGHTS, self.context.device, weights_only=True)
        self.network = self._new_network()
        self.network.load_state_dict(stored, strict=True)

    def fields(self, rows: pd.DataFrame) -> Interaction:
        users, items = (torch.from_numpy(places + 1) for places in self.context.positions(rows))
        return Interaction({"user_id": users, "item_id": items} | self._histories(rows))

    def score(self, rows: pd.DataFrame) -> Floats:
        if not self.is_closed_form:
            return self.read(self.network.predict, self.fields(rows)).astype(np.float64)
        # These score a pair in a Python loop, or with a catalogue's worth of memory.
        users, items = self.context.positions(rows)
        scores = np.empty(len(rows))
        for group in pd.Series(users).groupby(users // _USERS_AT_ONCE).indices.values():
            own, places = np.unique(users[group], return_inverse=True)
            asked = pd.DataFrame({"user_id": [self.context.users[user] for user in own]})
            scores[group] = self.score_catalogue(asked)[places, items[group]]
        return scores

    def score_catalogue(self, users: pd.DataFrame) -> np.ndarray:
        fields, items = self.fields(users.assign(item_id=self.context.items[0])), self.context.items
        if type(self.network).full_sort_predict is AbstractRecommender.full_sort_predict:
            pairs = fields.repeat_interleave(len(items))
            pairs["item_id"] = torch.arange(1, len(items) + 1).repeat(len(users))
            return self.read(self.network.predict, pairs).reshape(len(users), -1)

        def catalogue(batch: Interaction) -> Any:
            return self.network.full_sort_predict(batch).reshape(len(batch), -1)

        return self.read(catalogue, fields)[:, 1 : len(items) + 1]

    @torch.no_grad()
    def read(self, ask: Callable[[Interaction], Any], fields: Interaction) -> np.ndarray:
        answers = []
        for start in range(0, len(fields), _PAIRS_AT_ONCE):
            rows = np.arange(start, min(start + _PAIRS_AT_ONCE, len(fields)))
            batch = fields[at_least_two(rows)].to(self.context.device)
            answers.append(ask(batch)[: len(rows)].cpu().numpy())
        if len(answers) == 1:
            return np.asarray(answers[0])
        return np.concatenate(answers) if answers else np.empty(0, np.float32)

    def _new_network(self) -> Any:
        with seeded(self.seed, self.context.device), building():
            return self.config.model_class(self.config, self.data).to(self.context.device).eval()

    def _histories(self, rows: pd.DataFrame) -> dict[str, torch.Tensor]:
        if not self._reads_history:
            return {}
        lengths = rows["history"].map(len).to_numpy(np.int64)
        lists = np.zeros((len(rows), self._width), np.int64)
        items = pd.Index(self.context.items).get_indexer(list(chain.from_iterable(rows["history"])))
        lists[np.arange(lists.shape[1]) < lengths[:, None]] = items + 1
        lists[lengths == 0, 0] = len(self.context.items) + 1
        return {"item_id_list": torch.tensor(lists), "item_length": torch.tensor(lengths.clip(1))}


def at_least_two(rows: Ints) -> Ints:
    """On a batch of one, batch normalisation fails and `squeeze` takes a dimension too many."""
    return rows.repeat(2) if len(rows) == 1 else rows
