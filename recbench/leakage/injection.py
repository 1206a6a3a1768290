"""Carrying a leak to a model, through its backbone or its training rows, and keeping its ledger."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from recbench.backbones.backbone import Backbone
from recbench.backbones.local.finetuning import dropped_history
from recbench.backbones.local.model import LocalModel
from recbench.cache.stages import Stage
from recbench.core.arrays import Ints
from recbench.core.log import Log
from recbench.data.rows import PARTS, Rows
from recbench.leakage.choice import ChosenLeak, channel_of, leaked_rows
from recbench.leakage.record import Record
from recbench.leakage.scenario import Channel, Scenario
from recbench.leakage.templates import checked_records
from recbench.model import Context

_SAMPLE_PER_SOURCE = 10
_SWAPPED = "The leaked rows carry one another's answers. They are scored against their own."
_NO_TEXT = (
    "Out-of-domain text cannot join training rows, so under the training-data channel '{}' equals "
    "its in-domain part."
)
_ALREADY_THERE = "Only training rows leak, and the training-data channel adds none of those again."


@dataclass(frozen=True)
class Injection:
    """What the dirty arm gets in place of the clean arm's rows and backbone, and an account."""

    channel: Channel
    rows: Rows
    backbone: Backbone | None
    leaked: pd.DataFrame
    """The leaked benchmark rows, with their histories as they were leaked."""
    records: list[Record] = field(default_factory=list)
    """The text that the backbone was trained on."""
    notes: list[str] = field(default_factory=list)
    template: str | None = None
    log: Log = field(default_factory=Log)
    given: dict[str, Any] | None = None
    """Of a ready backbone: its `revision`, and the `leak` that it learned, if that is known."""

    def ledger(self) -> pd.DataFrame:
        return exposure_ledger(self.rows.to_score(), self.leaked)

    def leaked_counts(self) -> dict[str, int]:
        return {part: int((self.leaked["part"] == part).sum()) for part in PARTS}

    def record_counts(self) -> dict[str, int]:
        return dict(Counter(record.source for record in self.records))

    def text_sample(self) -> str:
        lines = [f"# {note}" for note in self.notes]
        for source, count in self.record_counts().items():
            own = [record for record in self.records if record.source == source]
            lines += ["", f"# {source}: {count:,} records"]
            lines += [record.text() for record in own[:_SAMPLE_PER_SOURCE]]
        return "\n".join(lines).strip() + "\n" if self.records else "# No text was leaked.\n"


def inject(leak: ChosenLeak, rows: Rows, context: Context) -> Injection:
    channel = channel_of(leak.scenario, context.backbone is not None)
    leaked = leaked_rows(leak, rows, channel)
    if leak.reseeds and not (leak.rows or leak.outside):
        return Injection(channel, rows, context.backbone, leaked)
    if channel == "training-data":
        notes = [_NO_TEXT.format(leak.scenario.name)] if leak.outside else []
        notes += [_SWAPPED] if leak.answers_from else []
        notes += [_ALREADY_THERE] if set(leaked["part"]) == {"train"} else []
        joined = rows.with_training_copies(leaked)
        return Injection("training-data", joined, context.backbone, leaked, notes=notes)
    if context.backbone is None:
        note = "This model has no backbone, so a leak through the backbone cannot reach it."
        return Injection("backbone", rows, None, leaked, notes=[note])
    text = as_text(leak, rows)
    adapter = contaminate_backbone(text.records, leak.scenario, context, text.log)

    # History that was cut to fit the context never reached the backbone.
    dropped = dropped_history(adapter)
    kept = [past[count:] for past, count in zip(leaked["history"], dropped, strict=False)]
    dirty = context.backbone.with_adapter(adapter)
    return replace(text, backbone=dirty, leaked=leaked.assign(history=kept))


def as_text(leak: ChosenLeak, rows: Rows) -> Injection:
    """The backbone channel's records and account, before any backbone has learned them."""
    leaked, template = leaked_rows(leak, rows, "backbone"), leak.template
    records = [*checked_records(template, leaked, rows), *leak.outside]
    notes = [leak.outside_note] if leak.outside and leak.outside_note else []
    notes += [_SWAPPED] if leak.answers_from else []
    name = template.name if len(leaked) else None
    return Injection("backbone", rows, None, leaked, records, notes, name)


def contaminate_backbone(
    records: list[Record], scenario: Scenario, context: Context, log: Log | None = None
) -> Stage:
    """The adapter that has learned `records`. All models that meet the same leak share it."""
    assert context.backbone is not None
    clean = LocalModel(context.backbone, context.device, context.stages, context.seed, log or Log())
    examples, options = [(record.prompt, record.target) for record in records], scenario.options
    dirty = clean.finetune(examples, name="leak", lora=options.lora, training=options.training)
    return dirty.backbone.adapters[-1]


def exposure_ledger(test: pd.DataFrame, leaked: pd.DataFrame) -> pd.DataFrame:
    """Mark each test row `seen` (its pair was a leak target), `hinted` (the pair occurs only in
    a leaked history) or `unexposed`."""
    users, items = (pd.Index(test[name].unique()) for name in ("user_id", "item_id"))

    def pairs(owners: Ints, own_items: Any) -> pd.Index:
        """A number for each pair whose user and item are both in `test`; otherwise −1."""
        places = items.get_indexer(own_items)
        return pd.Index(np.where((owners < 0) | (places < 0), -1, owners * len(items) + places))

    asked = pairs(users.get_indexer(test["user_id"]), test["item_id"])
    owners, histories = users.get_indexer(leaked["user_id"]), leaked["history"]
    mentioned = np.fromiter(chain.from_iterable(histories), object)
    is_hinted = asked.isin(pairs(owners.repeat(list(map(len, histories))), mentioned))
    is_seen = asked.isin(pairs(owners, leaked["item_id"]))
    exposure = np.array(["unexposed", "hinted", "seen"], object)[np.where(is_seen, 2, is_hinted)]
    return test[["user_id", "item_id"]].assign(exposure=exposure)
