"""The wording of the `like` task. Models and leaks share it, so models share a dirty backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from recbench.backbones.prompt import VECTOR, Prompt

Position = Literal["first", "inline"]


@dataclass(frozen=True)
class Slots:
    """Collaborative information as text: one entry per row, for its user and for its item."""

    users: Sequence[str] | None
    """None leaves the user's slot out."""
    items: Sequence[str]
    position: Position = "first"


def like_prompts(
    rows: pd.DataFrame, slots: Slots | None = None, marked: bool = False
) -> list[Prompt]:
    texts = _texts(rows, marked)
    if slots is None:
        return [_like_prompt(*text, marked) for text in texts]
    users = [None] * len(rows) if slots.users is None else slots.users
    prompts = []
    for text, user, item in zip(texts, users, slots.items, strict=True):
        if slots.position == "first":
            parts = {"first": f" Item {item}." if user is None else f" User {user}, item {item}."}
        else:
            parts = {"user": "" if user is None else f" User {user}.", "item": f", item {item}"}
        prompts.append(_like_prompt(*text, marked, **parts))
    return prompts


def learned_prompts(rows: pd.DataFrame, count: int) -> list[Prompt]:
    marks = VECTOR * count
    return [_like_prompt(*text, True, first=marks, user=marks) for text in _texts(rows, True)]


def quoted(titles: Sequence[str]) -> tuple[str, ...]:
    return tuple(f'"{title}"' for title in titles)


def _texts(rows: pd.DataFrame, marked: bool) -> list[tuple[Sequence[str], str]]:
    texts = list(zip(rows["history_titles"], rows["title"], strict=True))
    if not marked:
        return texts
    return [([_unmarked(liked) for liked in history], _unmarked(title)) for history, title in texts]


def _unmarked(title: str) -> str:
    return title.replace(VECTOR, "\N{REPLACEMENT CHARACTER}")


def _like_prompt(
    history: Sequence[str],
    title: str,
    marked: bool,
    first: str = "",
    user: str = "",
    item: str = "",
) -> Prompt:
    closing = f'.{user} Enjoy "{title}"{item}? Yes or No:'
    return Prompt(f"Question:{first} Liked ", quoted(history), closing, marked)
