"""Making new tensors cheap on a CPU. Both settings hold for the whole process."""

import ctypes
import os
import platform
from functools import cache

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT_BLOCK, _LARGEST_IN_OLD_GLIBC = 2**26, 2**25
_MOST_KEPT = 2**29


@cache
def reuse_freed_memory() -> None:
    """glibc hands freed tensors back to the system, which then clears each page anew."""
    # In deterministic mode, PyTorch would also write NaN over every new tensor.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    is_users_choice = "MALLOC_MMAP_THRESHOLD_" in os.environ
    if platform.libc_ver()[0] == "glibc" and not is_users_choice:
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK):
            mallopt(_M_MMAP_THRESHOLD, _LARGEST_IN_OLD_GLIBC)
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
