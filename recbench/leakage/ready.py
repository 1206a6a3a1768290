"""Taking a backbone that is contaminated already as the dirty arm."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from recbench.backbones.backbone import Backbone, resolve_backbone
from recbench.backbones.given_adapter import LEAK_CARD
from recbench.core.errors import InputError
from recbench.core.nesting import parse_json
from recbench.core.registry import register
from recbench.data.rows import Rows
from recbench.leakage.injection import Injection
from recbench.leakage.scenario import Leak, Scenario

FORMAT = 1
"""In the folder of a backbone that `contaminate` made: what it learned, and the leaked `rows`."""
_PAIR = ["user_id", "item_id"]
CARD_COLUMNS = [*_PAIR, "history"]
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
        card = _read_card(Path(dirty.source) / LEAK_CARD) if dirty.hub_revision is None else {}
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


def _read_card(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        card = parse_json(path.read_bytes(), path)
        if (found := card["format"]) != FORMAT:
            raise InputError(f"{path} has format {found}, and this recbench reads {FORMAT}.")
        rows, leak = pd.DataFrame(card["rows"], columns=CARD_COLUMNS), card["settings"]["leak"]
        return {**card, "rows": rows, "notes": list(card["notes"]), "leak": leak}
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Run `recbench contaminate` again.") from None
