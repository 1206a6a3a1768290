"""The wording of the `like` task. Models and leaks share it, so models share a dirty backbone."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator

from recbench.backbones.prompt import VECTOR, Prompt
from recbench.core.errors import InputError
from recbench.llm.prompt_template import PromptTemplate

Position = Literal["first", "inline", "around"]

ROW_FIELDS = {
    "history": "history_titles",
    "disliked_history": "disliked_titles",
    "title": "title",
    "user_id": "user_id",
    "item_id": "item_id",
}
"""The fields that a row fills, and the column of each."""
QUESTION = 'Question:{slots} Liked {history}. Enjoy "{title}"? Yes or No:'

_SHIPPED = {
    "tallrec": (
        "Task: from the titles that a user liked and disliked, tell whether they will like one "
        "more.{slots}\nLiked: {history}\nDisliked: {disliked_history}\n"
        'Will they like "{title}"? Yes or No:'
    ),
}
_INLINE = 'Question: Liked {history}. User {user}. Enjoy "{title}", item {item}? Yes or No:'
_AROUND = 'Question:{user} Liked {history}.{item} Enjoy "{title}"? Yes or No:'
_OPTION = "model.prompt_template"


@dataclass(frozen=True)
class Slots:
    """Collaborative information as text: one entry per row, for its user and for its item."""

    users: Sequence[str] | None
    """None leaves the user's slot out."""
    items: Sequence[str]
    """The text about each row's item."""
    position: Position = "first"
    """Where the default prompt has them: first, or inline after the history and the target."""


def own_template(text: str) -> PromptTemplate:
    """From the option's value, which is a template or the name of one."""
    known = [*ROW_FIELDS, "user", "item", "slots"]
    template = PromptTemplate(_SHIPPED.get(text, text), known, _OPTION)
    if not {"title", "item_id", "item", "slots"} & set(template.fields):
        raise InputError(
            f"{_OPTION} must name the item that it asks about, as with {{title}}, or be the name "
            f"of a built-in template: {', '.join(_SHIPPED)}."
        )
    return template


OwnTemplate = Annotated[str, AfterValidator(lambda text: own_template(text) and text)]


def like_prompts(
    rows: pd.DataFrame, slots: Slots | None = None, template: PromptTemplate | None = None
) -> list[Prompt]:
    template = template or _default(slots)
    users = [None] * len(rows) if slots is None or slots.users is None else slots.users
    items = [None] * len(rows) if slots is None else slots.items
    return [
        template.fill(**values, **_slot_values(user, item))
        for values, user, item in zip(row_values(rows), users, items, strict=True)
    ]


def check_slots(template: PromptTemplate, slots: Slots | None, are_vectors: bool) -> None:
    """A model would otherwise lose, without a word, what sets it apart."""
    own = [] if slots is None else ["item"] if slots.users is None else ["user", "item"]
    placed = [name for field in template.fields for name in (own if field == "slots" else [field])]
    placed = [name for name in placed if name in ("user", "item")]
    if surplus := sorted(set(placed) - set(own)):
        raise InputError(
            f"{_OPTION} has the slot {{{surplus[0]}}}, which this model does not fill. For the id, "
            f"write {{{surplus[0]}_id}}."
        )
    if placed != own if are_vectors else set(placed) != set(own):
        fields = " and ".join(f"{{{name}}}" for name in own)
        order = ", once and in this order" if are_vectors else ""
        raise InputError(f"{_OPTION} must place this model's slots: {{slots}}, or {fields}{order}.")


def row_values(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    columns = {field: rows[column] for field, column in ROW_FIELDS.items() if column in rows}
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def with_dislikes(rows: pd.DataFrame, train: pd.DataFrame, length: int) -> pd.DataFrame:
    """Adds `disliked_titles`: the user's last dislikes in training up to the row's time.

    Held-out rows never join it, and neither does the row's own item.
    """
    dislikes = defaultdict(list)
    disliked = train[train["label"] == 0].sort_values("timestamp", kind="stable")
    for user, *event in disliked[["user_id", "timestamp", "item_id", "title"]].to_numpy():
        dislikes[user].append(event)
    histories = []
    for user, time, item in rows[["user_id", "timestamp", "item_id"]].to_numpy():
        own = dislikes[user][: bisect_right(dislikes[user], time, key=lambda event: event[0])]
        titles = [title for _, other, title in own if other != item]
        histories.append(tuple(titles[max(0, len(titles) - length) :]))
    return rows.assign(disliked_titles=pd.Series(histories, rows.index, object))


def without_marks(rows: pd.DataFrame) -> pd.DataFrame:
    """So that no title or id can pass for the place of a vector."""

    def unmarked(value: Any) -> Any:
        if isinstance(value, str):
            return value.replace(VECTOR, "\N{REPLACEMENT CHARACTER}")
        return tuple(map(unmarked, value))

    return rows.assign(**{c: rows[c].map(unmarked) for c in ROW_FIELDS.values() if c in rows})


def _default(slots: Slots | None) -> PromptTemplate:
    if slots is None or slots.position == "first":
        return PromptTemplate(QUESTION)
    if slots.position == "around":
        return PromptTemplate(_AROUND)
    return PromptTemplate(_INLINE.replace(" User {user}.", "") if slots.users is None else _INLINE)


def _slot_values(user: str | None, item: str | None) -> dict[str, str]:
    """A stage that has no slots leaves their fields empty."""
    if item is None:
        return {"user": "", "item": "", "slots": ""}
    sentence = f" Item {item}." if user is None else f" User {user}, item {item}."
    return {"user": "" if user is None else user, "item": item, "slots": sentence}
