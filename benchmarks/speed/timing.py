"""Timing contenders side by side, and checking that they agree."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class Unavailable(Exception):
    """A row's rival or data cannot be had. The message says how to get it."""


@dataclass(frozen=True)
class Row:
    name: str
    against: str
    ratio: float | None
    """None if it could not be measured, which never counts as met."""
    goal: float | None
    detail: str
    """The size of the work, both times, and how far the answers were apart."""
    is_share: bool = False


def race(
    contenders: Mapping[str, Callable[[], Any]], rounds: int = 3
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each contender's median seconds, and its answer. They take turns, so drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    answers = {}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = perf_counter()
            answers[name] = work()
            times[name].append(perf_counter() - start)
    return {name: median(own) for name, own in times.items()}, answers


def agreement(what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> float:
    """The largest difference. A quick wrong answer is worthless, so a large one is fatal."""
    first, second = np.asarray(ours, float), np.asarray(theirs, float)
    if first.shape != second.shape or not first.size:
        sys.exit(f"{what}: the answers have the shapes {first.shape} and {second.shape}.")
    if not (apart := float(np.abs(first - second).max())) <= tolerance:
        sys.exit(f"{what}: the answers differ by {apart:.2g}, which is over {tolerance:.2g}.")
    return apart
