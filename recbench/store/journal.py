"""What a study's cell has told MLflow, kept beside its result so that it can be told again."""

import json
from collections.abc import Mapping

from recbench.results.base import Document, Part
from recbench.results.logged import LONGEST_TEXT, RunData

JOURNAL = "mlflow-runs.json"


class Entry(Part):
    """A `RunData` that can be stored."""

    params: dict[str, str]
    metrics: dict[str, float | list[tuple[int, float]] | None]
    tags: dict[str, str]

    @classmethod
    def of(cls, data: RunData) -> "Entry":
        texts = {"params": as_texts(data.params), "tags": as_texts(data.tags)}
        return cls.model_validate({"metrics": data.metrics, **texts})


class JournalRun(Part):
    title: str
    dataset: tuple[str, str] | None
    opening: Entry
    closing: Entry | None = None
    """None for a run that has no files, such as a trial's."""
    status: str = "FINISHED"


class Journal(Document):
    format: int = 1
    runs: dict[str, JournalRun]
    """In the order of their opening, by the ids that they then had."""
    files: list[str]
    """The result's files, which are the runs' artifacts."""

    def to_json(self) -> str:
        """A training curve may hold NaN."""
        return json.dumps(self.model_dump())


def as_texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value)[:LONGEST_TEXT] for name, value in values.items() if value is not None}
