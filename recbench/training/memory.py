"""Telling that memory has run out, getting it back, and going on with less."""

import gc
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import torch

from recbench.core import progress
from recbench.core.errors import PassingFault

Keyed = dict[str, Any]

CURES = (
    "Try backbone.precision=bf16, backbone.gradient_checkpointing=true, backbone.shards=N, "
    "backbone.four_bit=true or a lower backbone.max_tokens."
)


def is_out_of_memory(error: BaseException) -> bool:
    """On a CPU, PyTorch has no class for it."""
    on_cpu = isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)
    return on_cpu or isinstance(error, torch.OutOfMemoryError | MemoryError)


def release() -> None:
    """Call it after the `except` block, whose traceback still holds the tensors."""
    gc.collect()
    torch.cuda.empty_cache()


def retry_on_oom(
    label: str, answer: Callable[[Keyed], Iterable[Keyed]], questions: Keyed
) -> Iterator[Keyed]:
    """What `answer` gives under the questions' keys. If memory runs out, it gets fewer at once."""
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
            raise PassingFault(f"Memory ran out in {label}, with one text at a time. {CURES}")
        most = math.ceil(min(most, len(left)) / 2)
        progress.say(f"{label}, out of memory; going on with at most {most:,} text(s) at a time")
        release()
