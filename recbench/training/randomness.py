"""Seeding the global generators that libraries draw from, and putting them back."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(seed: int, *devices: torch.device | str) -> Iterator[None]:
    """Each GPU has a generator of its own, so name all that will draw."""
    gpus = [device for device in map(torch.device, devices) if device.type == "cuda"]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=gpus):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        for place, gpu in enumerate(gpus):
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed + place)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
