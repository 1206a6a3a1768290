"""Asking a model about rows or users, and writing down what it asks its language model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from recbench.backbones.prompt import Prompt
from recbench.backbones.transcript import KEPT_OUTPUTS, Exchange, Transcript, noting_in
from recbench.core.grouping import group_by
from recbench.core.variables import holding

_TEXTS = [(name, pa.string()) for name in ("user_id", "item_id", "kind", "prompt", "output")]
SCHEMA = pa.schema(
    [*_TEXTS, ("rank", pa.int64()), ("logprob", pa.float64()), ("truncated", pa.bool_())]
)
_LINES_AT_ONCE = 20_000

_Answer = TypeVar("_Answer")
_writer: ContextVar[Any] = ContextVar("writer", default=None)


@contextmanager
def transcribing(file: Path) -> Iterator[None]:
    """Within it, `ask` adds to this Parquet file."""
    with ParquetWriter(file, SCHEMA, compression="zstd") as writer, holding(_writer, writer):
        yield


def ask(method: Callable[..., _Answer], about: pd.DataFrame, *more: Any) -> _Answer:
    """Call a model's method on some rows or users. It gets a copy, which it may sort or change."""
    if (writer := _writer.get()) is None:
        return method(about.copy(), *more)
    with noting_in(transcript := Transcript()):
        answer = method(about.copy(), *more)
    lines = _lines(_best_likelihoods(_linked(transcript.exchanges, about)))
    while some := list(islice(lines, _LINES_AT_ONCE)):
        writer.write_table(pa.table(list(map(list, zip(*some, strict=True))), schema=SCHEMA))
    return answer


def _linked(exchanges: list[Exchange], about: pd.DataFrame) -> list[Exchange]:
    """With the user and item of each, for a model that has not named them."""
    if not exchanges or any(each.user is not None for each in exchanges):
        return exchanges
    users = list(about["user_id"])
    if not _follow_in_order(exchanges, about):
        only = users[0] if len(set(users)) == 1 else None
        return [each._replace(user=only) for each in exchanges]
    items, share = list(about.get("item_id", [None] * len(users))), len(exchanges) // len(users)
    return [
        each._replace(user=users[place // share], item=items[place // share])
        for place, each in enumerate(exchanges)
    ]


def _follow_in_order(exchanges: Sequence[Exchange], about: pd.DataFrame) -> bool:
    """Whether each row has as many exchanges, in its turn, and they all spell out its titles.

    Their number alone proves nothing, since a model may sort its prompts.
    """
    share, rest = divmod(len(exchanges), len(about))
    if rest:
        return False
    titles = [tuple(history) for history in about["history_titles"]]
    if "title" in about:
        titles = [(*past, title) for past, title in zip(titles, about["title"], strict=True)]
    fitting_the_neighbour = 0
    for place, each in enumerate(exchanges):
        text = each.given.text() if isinstance(each.given, Prompt) else each.asked
        text += str(each.outputs[0][0]) if each.kind == "likelihood" else ""
        if not all(title in text for title in titles[place // share]):
            return False
        fitting_the_neighbour += all(title in text for title in titles[place // share - 1])
    # Nor do titles that stand in every prompt.
    return len(about) == 1 or fitting_the_neighbour < len(exchanges) / 2


def _best_likelihoods(exchanges: list[Exchange]) -> Iterator[Exchange]:
    """The texts that were weighed after one prompt count as its outputs, the likeliest first."""
    yield from (each for each in exchanges if each.kind != "likelihood")
    weighed = (each for each in exchanges if each.kind == "likelihood")
    for own in group_by(weighed, lambda each: (each.user, each.item, each.asked)).values():
        outputs = dict.fromkeys(output for each in own for output in each.outputs)
        best = sorted(outputs, key=lambda output: -(output[1] or 0))
        yield own[0]._replace(outputs=best[:KEPT_OUTPUTS])


def _lines(exchanges: Iterator[Exchange]) -> Iterator[tuple[Any, ...]]:
    for each in exchanges:
        start = each.user, each.item, each.kind, _storable(each.asked)
        for rank, (text, *facts) in enumerate(each.outputs or [(None, None, None)], 1):
            yield *start, text and _storable(text), rank, *facts


def _storable(text: str) -> str:
    """A server may send half of a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
