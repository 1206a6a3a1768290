"""`load_data`: the rows that `evaluate` would train and score on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from recbench.core.options import flatten
from recbench.core.progress import say
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.data.loading import choose_dataset
from recbench.data.rows import PARTS
from recbench.experiment.labelling import load_rows
from recbench.experiment.request import Data, resolve_model_request
from recbench.experiment.unused import all_but, unused_notes
from recbench.model import Model

_USED = ["model", "dataset", "sample", "split", "task", "history", "score_on"]


class Parts(NamedTuple):
    """A split, as `load_data` returns it.

    Each part has the columns that a model's `fit` gets: `user_id, item_id, timestamp, title,
    history, history_titles` and `label`.
    """

    train: pd.DataFrame
    valid: pd.DataFrame
    """Empty where the split has no validation part."""
    test: pd.DataFrame


def load_data(
    data: Data | None = None,
    *,
    model: str | type[Model] | None = None,
    dataset: str | None = None,
    items: Data | None = None,
    task: str | None = None,
    split: str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Parts:
    """The training, validation and test rows that `evaluate` uses when given the same arguments.

    `data` is a path, a DataFrame or a data set's name. With no data it is the preset's slice. A
    result's `config.yaml`, as `config`, gives the rows of that run. Name the `model` if it has
    defaults of its own, as a generative one has the task topn.
    """
    registry = Registry(plugins)
    is_name = isinstance(data, str) and data in registry.of_kind("dataset")
    if is_name and dataset in (None, data) and not Path(str(data)).exists():
        data, dataset = None, str(data)
    named = {"model": model, "dataset": dataset, "task": task, "split": split, "preset": preset}
    request = resolve_model_request(named, data, items, config, options, registry=registry)
    if model is not None:
        # A misspelt name would bring no defaults, and so other rows.
        registry.get("model", str(request.settings.model.name))
    with quiet_libraries(progress):
        chosen = choose_dataset(request.settings.dataset, request.frames, registry)
        interactions, _, rows = load_rows(chosen, request.settings)
        inert = all_but(_USED, "The data is only read and split")
        say(*interactions.notes, *unused_notes(flatten(request.typed), inert))
    return Parts(*(rows.to_score() if p == rows.scored_part else rows.labelled(p) for p in PARTS))
