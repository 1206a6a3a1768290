"""All that is said about one evaluation. Every output is written from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from recbench.metrics.mitigation import MitigationResult
from recbench.metrics.results import Comparison
from recbench.settings import Settings


@dataclass(frozen=True)
class LeakAccount:
    channel: str
    template: str | None
    """None where no text was written."""
    rows: dict[str, int]
    """Leaked benchmark rows, by part of the split."""
    records: dict[str, int]
    """Records that the backbone was trained on, by source."""
    reseeds: bool = False
    ready_backbone: dict[str, Any] | None = None


@dataclass(frozen=True)
class Summary:
    settings: Settings
    comparison: Comparison
    rows: dict[str, int]
    warmth: dict[str, dict[str, int]]
    """For each part, its warm and its cold rows."""
    fingerprint: str
    data_key: str
    """Like the fingerprint, but covers the titles too."""
    backbone: str | None
    revision: str | None
    device: str
    leak: LeakAccount | None
    truncated: dict[str, int]
    """Prompts that lost history, in each arm and in the leak."""
    notes: list[str]
    versions: dict[str, str]
    protocol: str
    """A digest of what was asked: the scored rows and, under topn, their rivals."""
    search: dict[str, Any] | None = None
    mitigations: Sequence[MitigationResult] = ()
    lists: dict[str, dict[str, int]] | None = None
    """For each arm of a model that gives lists: what became of their entries."""
    served: Sequence[str] = ()
    """The versions that an endpoint has reported."""

    @property
    def ranks(self) -> bool:
        return self.settings.task.name == "topn"
