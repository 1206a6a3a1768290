"""The wording of the `like` task. Models and leaks share it, so models share a dirty backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import pandas as pd
from pydantic import AfterValidator

from recbench.backbones.prompt import Prompt
from recbench.core.errors import InputError
from recbench.llm.prompt_template import PromptTemplate
from recbench.llm.rows import ROW_FIELDS, row_values

Position = Literal["first", "inline", "around"]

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
_FIELDS = [*ROW_FIELDS, "user", "item", "slots"]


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
    template = PromptTemplate(_SHIPPED.get(text, text), _FIELDS, _OPTION)
    if not {"title", "item_id", "item", "slots"} & set(template.fields):
        raise InputError(
            f"{_OPTION} must name the item that it asks about, as with {{title}}, or be the name "
            f"of a built-in template: {', '.join(_SHIPPED)}."
        )
    return template


OwnTemplate = Annotated[str, AfterValidator(lambda text: own_template(text) and text)]


def template_in(options: object) -> PromptTemplate | None:
    """With none of our fields, an option of that name serves a plugin's own purpose."""
    text = str(getattr(options, "prompt_template", ""))
    is_ours = text in _SHIPPED or any(f"{{{field}}}" in text for field in _FIELDS)
    return own_template(text) if is_ours else None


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
