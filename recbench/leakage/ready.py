"""Dirty backbones as Hugging Face folders: writing one, and taking one as the dirty arm."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from recbench.backbones.backbone import Backbone, resolve_backbone
from recbench.core.errors import InputError
from recbench.core.registry import register
from recbench.data.rows import Rows
from recbench.leakage.injection import Injection
from recbench.leakage.scenario import Leak, Scenario

FORMAT = 1
CARD = "recbench-leak.json"

_PAIR = ["user_id", "item_id"]
_UNKNOWN = (
    "recbench does not know which of these rows the dirty backbone has met. None counts as seen, "
    "so only the figures for all rows mean anything."
)
_UNRELATED = "Δ is a leak's effect only if the two backbones differ in nothing else."


@register("scenario", "ready")
class Ready(Scenario):
    """Injects nothing: the dirty arm takes a backbone that is contaminated already."""

    class Options(Scenario.Options):
        backbone: str | None = Field(None, min_length=1)
        """--dirty-backbone: a Hugging Face causal model or folder."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak()

    def injection(self, rows: Rows, clean: Backbone | None, fingerprint: str) -> Injection:
        if clean is None or self.options.channel == "training-data":
            raise InputError("A ready backbone needs an LLM recommender, and the backbone channel.")
        if self.options.backbone is None:
            raise InputError("The leak ready needs a backbone. Name it with --dirty-backbone.")
        dirty = resolve_backbone(clean.options.model_copy(update={"name": self.options.backbone}))
        card = _read_card(Path(dirty.source) / CARD) if dirty.hub_revision is None else {}
        notes = [f"The dirty backbone is {dirty.source} (revision {dirty.revision[:12]})."]
        notes += [_UNRELATED] if card.get("base_revision") != clean.revision else []
        given = {"revision": dirty.revision, "leak": None}
        unknown = Injection("backbone", rows, dirty, rows.table.iloc[:0], given=given)
        if card.get("fingerprint") != fingerprint:
            return replace(unknown, notes=[*notes, _UNKNOWN])
        own_rows = rows.table.drop(columns="history").drop_duplicates(_PAIR)
        leaked = card["rows"].merge(own_rows, on=_PAIR, how="left")
        given = given | {"leak": card["leak"]}
        return replace(unknown, leaked=leaked, notes=notes + card["notes"], given=given)


def write_card(
    injection: Injection, fingerprint: str, settings: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """What the backbone in `folder` was trained on, so that a later run knows the seen rows."""
    assert injection.backbone is not None
    facts = {
        "format": FORMAT,
        "base": injection.backbone.source,
        "base_revision": injection.backbone.revision,
        "fingerprint": fingerprint,
        "leaked_rows": injection.leaked_counts(),
        "leak_records": injection.record_counts(),
        "notes": injection.notes,
        "settings": settings,
    }
    rows = injection.leaked[[*_PAIR, "history"]].to_numpy().tolist()
    (folder / CARD).write_text(json.dumps(facts | {"rows": rows}), encoding="utf-8")
    return facts


def _read_card(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        card = json.loads(path.read_bytes())
        if (found := card["format"]) != FORMAT:
            raise InputError(f"{path} has format {found}, and this recbench reads {FORMAT}.")
        rows = pd.DataFrame(card["rows"], columns=[*_PAIR, "history"])
        return {
            **card,
            "rows": rows,
            "notes": list(card["notes"]),
            "leak": card["settings"]["leak"],
        }
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Run `recbench contaminate` again.") from None
