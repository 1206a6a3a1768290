"""Telling that memory has run out, and getting it back."""

import gc

import torch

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
