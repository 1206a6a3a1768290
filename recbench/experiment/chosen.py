"""An experiment: all that was asked for, looked up and checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from recbench.backbones.backbone import Backbone
from recbench.backbones.endpoint.identity import Endpoint
from recbench.core.digests import digest
from recbench.core.registry import Chosen, Registry
from recbench.data.downloads import cache_folder
from recbench.data.rows import Rows
from recbench.data.splits import Split
from recbench.data.table import Dataset, Interactions
from recbench.leakage.choice import ChosenLeak
from recbench.leakage.injection import Injection
from recbench.leakage.mitigation import Mitigation
from recbench.metrics.measure import ChosenMetric
from recbench.model import Model, SearchSpace
from recbench.results.evaluation import SearchResult
from recbench.settings import Settings
from recbench.tasks.base import Task

if TYPE_CHECKING:
    from recbench.training.devices import Device


ChosenModel = Chosen[type[Model]]


class MitigationSpec(NamedTuple):
    label: str
    """The mitigation's name, with the options that are not its defaults."""
    mitigation: Mitigation
    signal: ChosenModel | None


@dataclass(frozen=True)
class Experiment:
    settings: Settings
    """With every plugin's defaults filled in, and the backbone's revision."""
    model: ChosenModel
    baseline: ChosenModel
    leak: ChosenLeak | None
    dataset: Dataset
    interactions: Interactions
    split: Split
    rows: Rows
    task: Task
    metrics: Sequence[ChosenMetric]
    """The task's own, then those of `task.metrics`."""
    backbone: Backbone | None
    endpoint: Endpoint | None
    """Takes the place of the backbone."""
    device: "Device"
    ready: Injection | None
    """Where the dirty backbone is given, and not trained."""
    search_space: SearchSpace
    """The model's options that are to be searched."""
    search: SearchResult | None = None
    """Once they have been."""
    mitigations: Sequence[MitigationSpec] = ()
    set_by_user: Sequence[str] = ()
    """The dotted names of the options that come from neither a preset nor a default."""

    @property
    def rows_digest(self) -> str:
        return digest(self.rows.table[["user_id", "item_id", "label", "part"]])


def with_real_sources(settings: Settings, registry: Registry) -> Settings:
    """The paper preset takes them from where they are fetched to, which no file can know."""
    leak = settings.leak
    if settings.preset != "paper" or leak.name is None or "sources" in leak.options:
        return settings
    if "sources" not in registry.get("scenario", leak.name).Options.model_fields:
        return settings
    real = leak.model_copy(update={"sources": str(cache_folder())})
    return settings.model_copy(update={"leak": real})
