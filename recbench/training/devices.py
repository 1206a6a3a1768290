"""Choosing the device, and making it repeat itself."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from recbench.errors import InputError, unknown


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    arithmetic: str
    """What decides how sums are rounded. Two arms are comparable only if it is the same."""


def choose_device(asked: str) -> Device:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", asked):
        raise unknown("device", asked, ["auto", "cpu", "cuda", "cuda:N"])
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if asked == "cpu" or (asked == "auto" and not gpus):
        reason = "; no CUDA GPU found" if asked == "auto" else ""
        threads = f"{torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"
        instructions = torch.backends.cpu.get_cpu_capability()
        return Device("cpu", f"cpu ({threads}{reason})", f"cpu, {instructions}, {threads}")
    index = int(asked.partition(":")[2] or 0)
    if index >= gpus:
        found = f"only {gpus} CUDA GPU(s), counted from 0" if gpus else "no CUDA GPU"
        raise InputError(
            f"The device '{asked}' is missing: PyTorch {torch.__version__} sees {found}. "
            "Use --device auto or --device cpu."
        )
    model = torch.cuda.get_device_name(index)
    return Device(f"cuda:{index}", f"cuda:{index} ({model})", f"cuda, {model}")


@contextmanager
def deterministic() -> Iterator[None]:
    """Without this, the order of parallel additions alone would make two arms differ."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)
