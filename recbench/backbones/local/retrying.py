"""Answering fewer questions at a time when memory runs out."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from recbench.core import progress
from recbench.core.errors import RunError

Question = TypeVar("Question")
Answering = Callable[[dict[str, Question]], Iterator[Mapping[str, Any]]]


def retry_on_oom(
    label: str, answer: Answering[Question], questions: dict[str, Question]
) -> Iterator[Mapping[str, Any]]:
    from recbench.training.memory import CURES, is_out_of_memory, release

    left, most = dict(questions), len(questions)
    while left:
        try:
            for answered in answer(dict(islice(left.items(), most))):
                yield answered
                for key in answered:
                    del left[key]
            continue
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        if min(most, len(left)) == 1:
            raise RunError(f"Memory ran out in {label}, with one text at a time. {CURES}")
        most = math.ceil(min(most, len(left)) / 2)
        progress.say(f"{label}, out of memory; going on with at most {most:,} text(s) at a time")
        release()
