"""An experiment whose model lives elsewhere."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from recbench.backbones.endpoint.options import EndpointOptions
from recbench.backbones.options import BackboneOptions
from recbench.core.errors import InputError
from recbench.core.options import Choice
from recbench.core.registry import Registry
from recbench.experiment.chosen import Experiment
from recbench.experiment.prepare import prepare_experiment
from recbench.model import Model
from recbench.results.evaluation import OUTSIDE
from recbench.settings import Settings

Folders: TypeAlias = str | Path | Iterable[str | Path]


class StandIn(Model):
    """Gives the task the predictions that a file holds."""

    needs_ids = ()

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        raise TypeError("An outside model was fitted elsewhere.")

    def score(self, rows: pd.DataFrame) -> ArrayLike:
        raise TypeError("Only a stand-in that was given a file has scores.")


class _WithStandIn(Registry):
    def __init__(self, folders: Folders, name: str, uses_backbone: bool) -> None:
        super().__init__(folders)
        members = {"name": name, "uses_backbone": uses_backbone}
        self._stand_in: type[Model] = type(StandIn.__name__, (StandIn,), members)

    def get(self, kind: str, name: str) -> type[Any]:
        is_outside = (kind, name) == ("model", self._stand_in.name)
        return self._stand_in if is_outside else super().get(kind, name)


def prepare_outside(
    settings: Settings,
    frames: Mapping[str, pd.DataFrame],
    plugins: Folders,
    name: str | None,
    uses_backbone: bool = False,
) -> Experiment:
    """The settings of any run will do: all that they say about its model is dropped."""
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,59}", name):
        raise InputError(f"--name takes up to 60 letters, digits and . _ -, but got {name!r}.")
    # The prefix keeps an outsider's `bpr` from passing for the built-in one.
    model = Choice(name=f"{OUTSIDE}-{name}" if name else OUTSIDE)
    unused: dict[str, Any] = {"model": model, "trials": 0, "mitigations": []}
    unused["endpoint"] = EndpointOptions()
    if not uses_backbone:
        unused |= {"backbone": BackboneOptions(), "device": "cpu"}
    registry = _WithStandIn(plugins, model.name or "", uses_backbone)
    return prepare_experiment(settings.model_copy(update=unused), frames, registry)
