"""The document of `recbench show --user`."""

from typing import Any

import pandas as pd

from recbench.results.base import Document, Part
from recbench.results.evaluation import Reply, ShownItem


class ScoredItem(Part):
    """A scored row. Under topn, a target."""

    item_id: str
    title: str
    label: int
    exposure: str
    clean: float | None
    dirty: float | None
    baseline: float | None


class ListedItem(ShownItem):
    arm: str
    rank: int


class Exchange(Reply):
    arm: str
    item_id: str | None
    """None for a prompt that asks for a list."""


class UserResult(Document):
    """All that one evaluation has stored about one user."""

    format: int = 1
    user_id: str
    history: list[str] | None
    """Titles, oldest first. None if the run stored none."""
    train_rows: int | None
    rows: list[ScoredItem]
    lists: list[ListedItem]
    prompts: list[Exchange]
    notes: list[str]


def by_prompt(lines: pd.DataFrame) -> list[dict[str, Any]]:
    """Lines of a transcript, as the fields of a `Reply` for each prompt."""
    # JSON holds no infinity.
    finite = lines["logprob"].where(lines["logprob"].abs() < float("inf"))
    lines = lines.assign(logprob=finite).rename(columns={"output": "text"})
    lines = lines.astype(object).where(lines.notna(), None)
    asked = (own.to_dict("records") for _, own in lines.groupby((lines["rank"] == 1).cumsum()))
    return [own[0] | {"outputs": own} for own in asked]
