"""RecBole's configuration and data set, made from memory and with their side effects kept in."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import recbole.config
import recbole.data.dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType
from scipy.sparse import dok_matrix

from recbench.core.arrays import Ints


class Config(recbole.config.Config):
    def compatibility_settings(self) -> None:
        """The original patches NumPy with names that NumPy 2 has removed."""

    def _load_cmd_line(self) -> dict[str, Any]:
        """The original lets the process's own arguments override everything."""
        return {}

    def _init_device(self) -> None:
        """The original overwrites CUDA_VISIBLE_DEVICES."""
        self.final_config_dict.update(single_spec=True, local_rank=0)

    def _set_default_parameters(self) -> None:
        """A softmax over all items takes no negatives, yet RecBole's defaults ask for both."""
        if self.final_config_dict.get("loss_type") == "CE":
            self.final_config_dict["train_neg_sample_args"] = None
        super()._set_default_parameters()


class Dataset(recbole.data.dataset.Dataset):
    """RecBole sees positions, never ids: it would take a user named [PAD] for its padding.

    Its number for each is the position plus one.
    """

    def __init__(self, config: Config, pairs: tuple[Ints, Ints], users: int, items: int) -> None:
        self._given = pairs, users, items
        super().__init__(config)
        self._change_feat_format()

    def add_histories(self, fields: dict[str, Any], length: int) -> None:
        """Ours, where RecBole's sequential data set would make its own from rounded times."""
        self.inter_feat.update(Interaction(fields))
        source = FeatureSource.INTERACTION
        self.set_field_property("item_id_list", FeatureType.TOKEN_SEQ, source, length)
        self.set_field_property("item_length", FeatureType.TOKEN, source, 1)

    def _load_data(self, *_: Any) -> None:
        pairs, users, items = self._given
        self.inter_feat = pd.DataFrame({"user_id": pairs[0], "item_id": pairs[1]})
        # Listing every id gives cold users and items a place in the embedding tables.
        self.user_feat = pd.DataFrame({"user_id": np.arange(users)})
        self.item_feat = pd.DataFrame({"item_id": np.arange(items)})
        self.set_field_property("user_id", FeatureType.TOKEN, FeatureSource.USER_ID, 1)
        self.set_field_property("item_id", FeatureType.TOKEN, FeatureSource.ITEM_ID, 1)

    def _data_filtering(self) -> None:
        """The rows are chosen already, and its counting of them is slow."""

    def _get_remap_list(self, fields: Any) -> Any:
        """Ids are numbered as first met, so the full lists go first."""
        return super()._get_remap_list(fields)[::-1]


@contextmanager
def building() -> Iterator[None]:
    """RecBole's graph models call a method that SciPy has removed, and some models print."""

    def update(matrix: Any, entries: Any) -> None:
        matrix._dict.update(entries)

    with patch.object(dok_matrix, "_update", update, create=True), redirect_stdout(io.StringIO()):
        yield
