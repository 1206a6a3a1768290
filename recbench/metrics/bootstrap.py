"""The bootstrap's draws of users, handed out in blocks so that memory stays bounded."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile, gettempdir
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recbench.core.arrays import Floats, Ints
from recbench.core.digests import generator
from recbench.core.errors import RunError

# Draws × users in a block. All 2,000 draws of MovieLens-1M's users fit in one.
_CELLS = 12_500_000
# BLAS rounds a matrix's last few rows otherwise, unless their number is a multiple of this.
BLAS_ROWS = 8
DRAWS_AT_ONCE = 32
# Further counts go to a temporary file.
_BYTES_IN_MEMORY = 2**24


class _Counts:
    """How often each draw holds each user. Drawing is slow, so each count is kept, in a byte."""

    def __init__(self, users: int, seed: int) -> None:
        self.users, self._random, self._drawn = users, generator(seed, "bootstrap"), 0
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def of_draws(self, start: int, stop: int) -> NDArray[np.uint8]:
        evenly = np.full(self.users, 1 / self.users)
        try:
            self._file.seek(self._drawn * self.users)
            while self._drawn < stop:
                more = min(stop - self._drawn, DRAWS_AT_ONCE)
                self._file.write(
                    self._random.multinomial(self.users, evenly, more).astype("u1").data
                )
                self._drawn += more
            self._file.seek(start * self.users)
        except OSError as error:
            raise RunError(
                f"Cannot keep the bootstrap's draws in {gettempdir()} ({error.strerror}). Name "
                "another folder in TMPDIR, or lower bootstrap_draws."
            ) from None
        counts = self._file.read((stop - start) * self.users)
        return np.frombuffer(counts, np.uint8).reshape(-1, self.users)


@dataclass(frozen=True)
class Bootstrap:
    """Stands for a matrix of weights: a row of ones for the sample itself, and one for each draw.

    So estimates and intervals come from the same code. Nothing is drawn until a block is asked for.
    """

    _counts: _Counts
    draws: int
    users: Ints | None = None
    """Only these columns."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.draws + 1, self._counts.users if self.users is None else len(self.users)

    def __iter__(self) -> Iterator[Floats]:
        """Blocks of draws, each below a row of ones."""
        step = max(1, _CELLS // self._counts.users // BLAS_ROWS) * BLAS_ROWS - 1
        return (block.astype(np.float64) for block in self.counts(step))

    def counts(self, step: int) -> Iterator[NDArray[np.uint8]]:
        """The same in bytes, with `step` draws in a block."""
        for start in range(0, self.draws, step):
            drawn = self._counts.of_draws(start, min(start + step, self.draws))
            counts = np.insert(drawn, 0, 1, axis=0)
            yield counts if self.users is None else counts[:, self.users]


Weights: TypeAlias = Bootstrap | Floats


def with_draws(predictions: pd.DataFrame, draws: int, seed: int) -> tuple[pd.DataFrame, Bootstrap]:
    """Every arm, slice and metric sees the same draws of users, so their differences are paired."""
    codes, names = pd.factorize(predictions["user_id"], sort=True)
    table = predictions.copy(deep=False)
    table["user"] = codes
    return table, Bootstrap(_Counts(len(names), seed), draws)


def in_blocks(statistic: Callable[[Floats], Floats], weights: Weights) -> Floats:
    """What `statistic` would give for the whole matrix: a value for each of its rows."""
    return _joined(map(statistic, weights if isinstance(weights, Bootstrap) else [weights]))


def in_small_blocks(statistic: Callable[[np.ndarray], Floats], weights: Weights) -> Floats:
    """For a statistic whose calls cost little, and that takes bytes. These stay in the cache."""
    if not isinstance(weights, Bootstrap):
        return statistic(weights)
    # With the draws innermost, picking a user reads one stretch of memory.
    return _joined(map(statistic, map(np.asfortranarray, weights.counts(DRAWS_AT_ONCE - 1))))


def _joined(blocks: Iterator[Floats]) -> Floats:
    first, *others = blocks
    return np.concatenate([first, *(values[1:] for values in others)])
