"""The wording of the `like` task. Models and leaks share it, so models share a dirty backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

YES, NO = " Yes", " No"


@dataclass(frozen=True)
class Prompt:
    """Text in three pieces, so that a long one can lose its oldest history and nothing else."""

    opening: str
    history: tuple[str, ...]
    closing: str

    def text(self, dropped: int = 0) -> str:
        return self.opening + (", ".join(self.history[dropped:]) or "nothing") + self.closing


@dataclass(frozen=True)
class Slots:
    """Collaborative information as text: one entry per row, for its user and for its item."""

    users: Sequence[str]
    items: Sequence[str]
    position: Literal["first", "inline"] = "first"


def like_prompts(rows: pd.DataFrame, slots: Slots | None = None) -> list[Prompt]:
    texts = list(zip(rows["history_titles"], rows["title"], strict=True))
    if slots is None:
        return [_like_prompt(history, title) for history, title in texts]
    coded = zip(texts, slots.users, slots.items, strict=True)
    if slots.position == "first":
        return [_like_prompt(*text, first=f" User {u}, item {i}.") for text, u, i in coded]
    return [_like_prompt(*text, user=f" User {u}.", item=f", item {i}") for text, u, i in coded]


def quoted(titles: Sequence[str]) -> tuple[str, ...]:
    return tuple(f'"{title}"' for title in titles)


def _like_prompt(
    history: Sequence[str], title: str, first: str = "", user: str = "", item: str = ""
) -> Prompt:
    return Prompt(
        f"Question:{first} Liked ", quoted(history), f'.{user} Enjoy "{title}"{item}? Yes or No:'
    )
