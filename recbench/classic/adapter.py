"""The one place that touches RecBole, and keeps its side effects in.

RecBole gets our rows in memory and lends its models and negative sampling. Its trainer, logger
and evaluator are never used, so it writes no files and computes no metric.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data.dataloader import TrainDataLoader
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.sampler import Sampler
from recbole.utils import FeatureSource, FeatureType
from safetensors.torch import load_model, save_model

from recbench.errors import InputError
from recbench.evaluation.metrics import Floats, Ints
from recbench.evaluation.ranking import is_target, per_user, standings
from recbench.evaluation.scores import checked_catalogue
from recbench.model import Context
from recbench.stages.digests import derive_seed
from recbench.training import Batches, Plan, Training, fit
from recbench.training.randomness import seeded

_WEIGHTS = "model.safetensors"
_SCORING_BATCH = 65_536


class _Config(Config):
    def compatibility_settings(self) -> None:
        """The original patches NumPy with names that NumPy 2 has removed."""

    def _load_cmd_line(self) -> dict[str, Any]:
        """The original lets the process's own arguments override everything."""
        return {}

    def _init_device(self) -> None:
        """The original overwrites CUDA_VISIBLE_DEVICES."""
        self.final_config_dict.update(single_spec=True, local_rank=0)


class _Dataset(Dataset):
    def __init__(self, config: Config, pairs: pd.DataFrame, context: Context) -> None:
        self._given = pairs, len(context.users), len(context.items)
        super().__init__(config)
        self._change_feat_format()

    def _load_data(self, *_: Any) -> None:
        pairs, users, items = self._given
        self.inter_feat = pairs
        # Listing every id gives cold users and items a place in the embedding tables.
        self.user_feat = pd.DataFrame({"user_id": np.arange(users).astype(str)})
        self.item_feat = pd.DataFrame({"item_id": np.arange(items).astype(str)})
        self.set_field_property("user_id", FeatureType.TOKEN, FeatureSource.USER_ID, 1)
        self.set_field_property("item_id", FeatureType.TOKEN, FeatureSource.ITEM_ID, 1)

    def _get_remap_list(self, fields: Any) -> Any:
        """Ids are numbered as first met. The full lists go first, since leaked rows would
        otherwise renumber the ids, and give each another starting vector in the dirty arm."""
        return super()._get_remap_list(fields)[::-1]


class Recommender:
    def __init__(
        self, name: str, parameters: dict[str, Any], liked: pd.DataFrame, context: Context
    ) -> None:
        self._name, self._liked, self._context = name, liked, context
        self._seed = derive_seed(context.seed, "recbole")
        # RecBole evaluates text settings as code, so the device goes in as an object.
        settings = parameters | {"device": torch.device(context.device), "seed": self._seed}
        self._config = _Config(model=name, dataset="recbench", config_dict=settings)
        self._data = _Dataset(self._config, self._positions(liked), context)
        self._item_ids = self._data.token2id("item_id", list(map(str, range(len(context.items)))))
        with seeded(self._seed, context.device):
            self._model = self._config.model_class(self._config, self._data).to(context.device)

    def train(
        self,
        train: pd.DataFrame,
        valid: pd.DataFrame,
        training: Training,
        patience: int,
        folder: Path,
    ) -> dict[str, Any]:
        if self._liked.groupby("user_id")["item_id"].nunique().max() == len(self._context.items):
            raise InputError(f"A user likes every item, so {self._name} can sample no negative.")
        ranks = self._context.task == "topn" and not valid.empty
        sampler = Sampler("train", self._data).set_phase("train")
        loader = TrainDataLoader(self._config, self._data, sampler)
        plan = Plan(
            label=f"training {self._name}",
            module=self._model,
            optimizer=torch.optim.Adam(
                self._model.parameters(), training.learning_rate, weight_decay=training.weight_decay
            ),
            batches=Batches(len(self._liked), training, self._seed),
            losses=lambda rows, step: self._loss(loader.collate_fn(rows)),
            rows=self._liked,
            seed=self._seed,
            validation=(valid, lambda: self.score(valid)),
            patience=patience,
            criterion=("ndcg@10", self._by_ndcg(train, valid)) if ranks else None,
        )
        facts = fit(plan, folder)
        save_model(self._model, str(folder / _WEIGHTS))
        return facts

    def load(self, folder: Path) -> None:
        load_model(self._model, folder / _WEIGHTS, strict=True)
        self._model.eval()

    @torch.no_grad()
    def score(self, rows: pd.DataFrame) -> Floats:
        positions = self._positions(rows)
        ids = {field: self._data.token2id(field, list(positions[field])) for field in positions}
        # Given arrays, Interaction would look for the removed np.float.
        pairs = Interaction({field: torch.from_numpy(values) for field, values in ids.items()})
        starts = range(0, len(rows), _SCORING_BATCH)
        batches = (
            pairs[start : start + _SCORING_BATCH].to(self._context.device) for start in starts
        )
        return torch.cat([self._model.predict(batch) for batch in batches]).cpu().double().numpy()

    @torch.no_grad()
    def score_catalogue(self, users: Ints) -> Floats:
        ids = torch.from_numpy(self._data.token2id("user_id", list(users.astype(str))))
        scores = self._model.full_sort_predict(
            Interaction({"user_id": ids}).to(self._context.device)
        )
        scores = scores.view(len(users), -1).cpu().double().numpy()[:, self._item_ids]
        return checked_catalogue(
            scores, [self._context.users[u] for u in users], self._context.items
        )

    def _by_ndcg(self, train: pd.DataFrame, valid: pd.DataFrame) -> Callable[[], float]:
        if not (chosen := is_target(valid, train)).any():
            raise InputError("Every validation row repeats a training row, so none can be ranked.")
        targets, masked = self._context.positions(valid[chosen]), self._context.positions(train)

        def measure() -> float:
            standing = standings(self.score_catalogue, targets, masked, len(self._context.items))
            return float(per_user(targets[0], standing, [10])["ndcg@10"].mean())

        return measure

    def _loss(self, batch: Interaction) -> torch.Tensor:
        loss: torch.Tensor = self._model.calculate_loss(batch.to(self._context.device))
        return loss

    def _positions(self, rows: pd.DataFrame) -> pd.DataFrame:
        """RecBole sees positions, never ids: it would take a user named [PAD] for its padding."""
        users, items = self._context.positions(rows)
        return pd.DataFrame({"user_id": users, "item_id": items}).astype(str)
