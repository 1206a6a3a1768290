"""A local writer that goes on with smaller batches when memory runs out."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from recbench import progress
from recbench.errors import RunError
from recbench.llm.local import LocalWriter, Question
from recbench.llm.replies import Answer
from recbench.training.memory import CURES, is_out_of_memory, release

Answering = Callable[[dict[str, Question]], Iterator[Mapping[str, Any]]]


class FrugalWriter(LocalWriter):
    def _answers(
        self, label: str, questions: Sequence[Question], answer: Answering[Question]
    ) -> list[Answer]:
        return super()._answers(label, questions, partial(_fitting, label, answer))


def _fitting(
    label: str, answer: Answering[Question], questions: dict[str, Question]
) -> Iterator[Mapping[str, Any]]:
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
