"""An LLM recommender that writes a list of titles, and is never trained."""

import sys
from abc import abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from typing import ClassVar

import pandas as pd
from pydantic import Field

from recbench.backbones.backbone import Backbone
from recbench.backbones.encoding import Encoder
from recbench.backbones.language_model import (
    OUT_OF_TOKENS,
    Generation,
    Request,
    require_answers,
    starts_in_thought,
    without_thoughts,
)
from recbench.backbones.local.chat_encoding import ChatEncoder
from recbench.backbones.transcript import for_users, note_generations
from recbench.core.errors import RunError
from recbench.core.options import Options as BaseOptions
from recbench.llm.rows import shown_past
from recbench.llm.titles import Titles
from recbench.model import Model

_Fits = Callable[[Request], bool]

FIRST_NUMBER = "1."


class LLMLister(Model):
    """Subclasses word the `question`. This fits it to the context, asks it and reads the reply."""

    tasks = ("topn",)
    uses_backbone = True
    runs_on_endpoint = True
    requires: ClassVar[tuple[str, ...]] = ("generate",)
    needs_ids: ClassVar[tuple[str, ...]] = ()

    class Options(BaseOptions):
        length: int = Field(20, gt=0, le=10_000)
        """How many titles to ask for; never fewer than task.k, or than ten."""
        history: int | None = Field(None, ge=0)
        """Show only this many of a user's latest titles. By default all that fit."""
        tokens_per_title: int = Field(16, gt=0, le=10_000)
        """A reply is cut off after this many tokens for each title that was asked for."""

    @abstractmethod
    def question(self, user: str, titles: Sequence[str], length: int) -> tuple[str, str]:
        """For a chat model, a message. For a base model, text that a numbered list continues."""

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        liked, titles = train[train["label"] == 1], self.context.titles
        past = shown_past(train, valid, self.context)
        self._histories = past[past["label"] == 1].groupby("user_id")["title"].agg(tuple)
        # A title that several items share goes to the one that training knows best.
        likes, ranked = Counter(liked["item_id"]), set(self.context.items)
        in_order = sorted(titles, key=lambda item: (item not in ranked, -likes[item], item))
        self._titles = Titles({item: titles[item] for item in in_order})

    def refit(self, train: pd.DataFrame) -> None:
        self.fit(train, train.iloc[:0])

    def recommend(self, users: pd.DataFrame, k: int) -> list[list[str | None]]:
        context, length = self.context, max(self.options.length, k)
        encoder = _encoder_of(context.backbone) if context.backbone else None
        fits = _fitting(encoder) if encoder else lambda request: True
        asked = [self._request(user, length, fits) for user in users["user_id"]]
        context.log.add("prompts", {"truncated": sum(dropped > 0 for _, dropped in asked)})
        replies = context.llm.complete([request for request, _ in asked])
        require_answers(replies, accepted=() if context.endpoint else ("empty",))
        if context.llm.is_chat:
            _require_end_of_thought(replies, encoder)
        prompts = [request.wording(context.llm.is_chat) for request, _ in asked]
        note_generations(for_users(prompts, users["user_id"]), prompts, [[r] for r in replies])
        opening = "" if context.llm.is_chat else FIRST_NUMBER
        lists = [self._titles.read(_whole_lines(reply, opening))[:length] for reply in replies]
        short = (reply for reply, own in zip(replies, lists, strict=True) if len(own) < length)
        context.log.add("replies", {"cut": sum(reply.truncated for reply in short)})
        return lists

    def _request(self, user: str, length: int, fits: _Fits) -> tuple[Request, int]:
        """With how many of the user's oldest titles had to go to make it fit."""
        titles, tokens = self._histories.get(user, ()), length * self.options.tokens_per_title
        if self.options.history is not None:
            titles = titles[max(0, len(titles) - self.options.history) :]

        def without(dropped: int) -> Request:
            message, text = self.question(user, titles[dropped:], length)
            return Request((("user", message),), f"{text}\n{FIRST_NUMBER}", tokens, stop="\n\n")

        if fits(whole := without(0)):
            return whole, 0
        dropped = bisect_left(range(len(titles)), True, key=lambda count: fits(without(count)))
        return without(dropped), dropped


def _encoder_of(backbone: Backbone) -> ChatEncoder:
    from recbench.backbones.local.loading import load_encoder

    return ChatEncoder(load_encoder(backbone))


def _fitting(encoder: Encoder) -> _Fits:
    unlimited = ChatEncoder(Encoder(encoder.tokenizer, sys.maxsize))
    # Its last token may be withheld.
    return lambda asked: len(unlimited.encode(asked).tokens) < encoder.room_before(asked.max_tokens)


def _require_end_of_thought(replies: Sequence[Generation], encoder: ChatEncoder | None) -> None:
    """A reply that was cut off before its list began is a failure, and no miss."""
    if encoder:
        is_opened = encoder.opens_thought
    else:
        # A server's template shows only in the replies that end their reasoning.
        is_opened = any(starts_in_thought(reply.text) for reply in replies)
    cut = ["<think>" * is_opened + reply.text for reply in replies if reply.truncated]
    if count := sum(bool(text.strip()) and not without_thoughts(text).strip() for text in cut):
        cure = "The backbone ran out of tokens while reasoning. Raise model.tokens_per_title."
        raise RunError(
            f"{count:,} of {len(replies):,} replies hold no list, and a failure is never scored "
            f"as a miss. {cure if encoder else OUT_OF_TOKENS}"
        )


def _whole_lines(reply: Generation, opening: str) -> str:
    """A line that was cut off may name another item: Toy Story, for Toy Story 2."""
    text = without_thoughts(opening + reply.text) if reply.text.strip() else ""
    return text.rpartition("\n")[0] if reply.truncated else text
