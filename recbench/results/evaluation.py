"""The documents of one evaluation: result.json and cases.json."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from recbench.core.log import Log
from recbench.core.notes import SEARCHED
from recbench.core.options import Choice, is_null
from recbench.core.timing import Timing
from recbench.metrics.measure import ChosenMetric
from recbench.metrics.mitigation import MitigationResult
from recbench.metrics.results import Comparison, ExposureEffect, Result
from recbench.results.base import Document, Part
from recbench.results.files import PREDICTIONS, REPORT
from recbench.results.labels import Labelled
from recbench.settings import Settings
from recbench.tasks.choice import TASKS

OUTSIDE = "outside"
"""The name of a model whose predictions were made elsewhere, or that name's prefix."""
STAND_IN = " (stand-in)"
"""It ends the name of a source in `leak_records` whose records were generated."""


class AddedMetric(Part):
    """One that `task.metrics` asked for. It is described here, since its plugin may go."""

    metric: str
    needs: str
    higher_is_better: bool
    description: str


class TrialResult(Part):
    options: dict[str, Any]
    """The searched options, by dotted name."""
    value: float | None
    """None if training failed; `error` says why."""
    error: str | None
    log: Log = Field(Log(), exclude=True)
    """For its MLflow run. It is not stored."""


class SearchResult(Part):
    metric: str
    best: int
    """The chosen trial's place in `trials`."""
    trials: list[TrialResult]


class ServedModel(Part):
    url: str
    model: str | None
    versions: list[str]
    """What the endpoint has said that it serves."""


class ReadyBackbone(Part):
    revision: str
    leak: dict[str, Any] | None
    """The settings of the leak that it was trained on, if those are known."""


class StageUse(Part):
    name: str
    key: str
    reused: bool


class EvalResult(Labelled):
    """All that is known about one evaluation. Every output is written from this."""

    format: int = 1
    model: str
    dataset: str
    leak: str | None
    task: str
    channel: str | None
    reseeded: bool = False
    seed: int
    device: str
    rows: dict[str, int]
    split: str
    warmth: dict[str, dict[str, int]]
    """For each part of the split, its warm and its cold rows."""
    leaked_rows: dict[str, int] | None
    """Leaked benchmark rows, by part of the split."""
    leak_records: dict[str, int] | None
    """Records that the backbone was trained on, by source."""
    leak_template: str | None = None
    """None where no row was written as text."""
    used_dirty_backbone: bool | None = None
    """False if the model ignored it. None if there was none, or if that is not known."""
    added_metrics: list[AddedMetric] = Field([])
    results: list[Result]
    exposure_effects: list[ExposureEffect]
    mitigations: list[MitigationResult] = Field([])
    verdict: str = ""
    notes: list[str]
    truncated: dict[str, int]
    """Prompts that lost history, in each arm and in the leak."""
    lists: dict[str, dict[str, int]] | None
    """For each arm of a model that gives lists: what became of their entries."""
    predictions: Path
    report: Path
    mlflow: dict[str, str | None]
    """The id of each arm's run."""
    mlflow_url: str
    fingerprint: str
    data_key: str = ""
    """Like the fingerprint, but covers the titles too."""
    protocol: str
    """A digest of what was asked: the scored rows and, under topn, their negatives."""
    rows_digest: str = ""
    """Of all rows in their order, with their labels and parts."""
    search: SearchResult | None
    backbone: str | None
    backbone_revision: str | None
    adapter: str | None = Field(None, exclude_if=is_null)
    """The folder of the user's own."""
    adapter_revision: str | None = Field(None, exclude_if=is_null)
    endpoint: ServedModel | None = None
    ready_backbone: ReadyBackbone | None = None
    stages: list[StageUse]
    timings: list[Timing] = Field([])
    settings: Settings
    """Plugins are only named here, so a run opens after its plugin is gone."""
    versions: dict[str, str]

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.results, self.exposure_effects)

    @property
    def data(self) -> str:
        return data_name(self.dataset, self.settings.dataset)

    @property
    def title(self) -> str:
        task, data = self.settings.task, self.data
        sampled = "sampled" if task.sampling == "uniform" else "popularity-sampled"
        kind = f", {sampled} top-N" if task.candidates else ", top-N" if self.ranks else ""
        return f"{self.model} on {data}{kind}" + (f", leak {self.leak}" if self.leak else "")

    @property
    def ranks(self) -> bool:
        return TASKS[self.task].ranks

    @property
    def headline(self) -> str:
        """The metric that the verdict is about."""
        return headline(self.task, self.settings.task.k[-1])

    @property
    def beams(self) -> int | None:
        """The width of its model's beam search, if that may have missed an item."""
        said = re.compile(SEARCHED.format(rf"(?<!\S){re.escape(self.model)}", r"(\d+)"))
        return next((int(found[1]) for found in map(said.search, self.notes) if found), None)

    @property
    def run_ids(self) -> list[str]:
        """Of its MLflow runs."""
        return [run_id for run_id in self.mlflow.values() if run_id]

    @property
    def is_outside(self) -> bool:
        """Whether `recbench score` made it."""
        return self.model.partition("-")[0] == OUTSIDE

    def moved_to(self, folder: Path) -> Self:
        own = {"predictions": folder / PREDICTIONS, "report": folder / REPORT}
        return self.model_copy(update=own)


def added_metrics(metrics: Sequence[ChosenMetric], asked: list[Choice] | None) -> list[AddedMetric]:
    names = {entry.name for entry in asked or ()}
    return [
        AddedMetric(
            metric=each.name,
            needs=each.needs,
            higher_is_better=each.plugin.higher_is_better,
            description=" ".join((each.plugin.__doc__ or "").partition("\n\n")[0].split()),
        )
        for each in metrics
        if names & {each.name, each.plugin.name}
    ]


def data_name(dataset: str, choice: Choice) -> str:
    """The data set in a sentence. One's own goes by its file's name."""
    return Path(choice.options.get("path") or "a DataFrame").name if dataset == "file" else dataset


def headline(task: str, cutoff: int) -> str:
    name, has_cutoff, _ = TASKS[task].criterion.partition("@")
    return f"{name}@{cutoff}" if has_cutoff else name


class CaseRecord(Part):
    prompt: str
    target: str


class TopItem(Part):
    title: str
    seen: bool


class Case(Part):
    """A row that the leak moved far. Each dictionary has an entry for each arm."""

    user_id: str
    item_id: str
    exposure: str
    title: str
    label: int
    prompt: str | None
    """As the clean arm was asked. None if no prompt is known to be this row's."""
    record: CaseRecord
    """As it was leaked, or would have been."""
    score: dict[str, float] | None = Field(None, exclude_if=is_null)
    """Release 0.1.0 stored none."""
    confidence: dict[str, float] | None
    """None unless the score is that of a Yes."""
    generation: dict[str, str]
    top: dict[str, list[TopItem]]


class Output(Part):
    text: str | None
    logprob: float | None
    truncated: bool | None


class Reply(Part):
    """A prompt of the transcript, and its first outputs."""

    kind: str
    prompt: str
    outputs: list[Output]


class ShownItem(Part):
    item_id: str
    title: str
    exposure: str | None
    """None for an item that is no target of this user."""


class UserCase(Part):
    """A user of a top-N run. Each dictionary has an entry for each arm."""

    user_id: str
    history: list[str]
    targets: list[ShownItem]
    """Those that leaked come first."""
    lists: dict[str, list[ShownItem | None]]
    """None is an entry that names no item."""
    ndcg: dict[str, float]
    """Of the lists as they stand here."""
    replies: dict[str, Reply]
    """Without the arms in which no prompt is known to be this user's."""


class CaseStudies(Document):
    format: int = 1
    cases: list[Case]
    """Under topn, one target of each of the `users`."""
    users: list[UserCase] = Field([], exclude_if=lambda users: not users)
