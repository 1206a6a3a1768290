"""A batch as a tree: no padding, and a start that several sequences share is held once."""

from itertools import chain

import numpy as np
import torch
from torch import Tensor

from recbench.backbones.encoding import SLOT
from recbench.backbones.forward.decoder import Stretch
from recbench.core.arrays import Ints

Tokens = list[list[int]]
"""Of each sequence in a batch."""

_GRAIN = 16
"""Sizes are multiples of this. Kernels round a leftover row or column in another way."""
_COPYING = 24
"""To copy a tile's keys and values costs about as much as this many queries."""
_WIDEST_TILE = 128
_SCORES_IN_CACHE = 2**17


class PrefixTree:
    """Its nodes are tokens. Each sequence is a path, of which the part from `starts` is wanted."""

    def __init__(
        self, sequences: Tokens, starts: list[int], device: torch.device, shares: bool = True
    ) -> None:
        order = np.array(sorted(range(len(sequences)), key=sequences.__getitem__))
        lengths = np.array([len(sequences[row]) for row in order])
        columns = np.arange(_rounded_up(int(lengths.max()), _GRAIN))
        is_token = columns < lengths[:, None]
        grid = np.full(is_token.shape, SLOT)
        grid[is_token] = list(chain.from_iterable(sequences[row] for row in order))

        # Once sorted, a sequence shares most with the one before it. A vector is a row's own.
        shared = np.zeros_like(lengths)
        if shares:
            shared[1:] = ((grid[1:] == grid[:-1]) & (grid[1:] != SLOT)).cumprod(axis=1).sum(axis=1)
        is_own = is_token & (columns >= shared[:, None])
        paths = np.maximum.accumulate(is_own * (is_own.cumsum().reshape(grid.shape) - 1), axis=0)
        paths = np.where(is_token, paths, paths[:, :1])

        self.tokens = _filled_up(grid[is_own].clip(min=0), device)
        self.positions = _filled_up(is_own.nonzero()[1], device)
        self.all: Stretch = Tiles(paths, shared, lengths, device)
        back = np.argsort(order)
        self.wanted: Stretch = Tiles(paths[back], np.array(starts), lengths[back], device)
        self.slots = torch.as_tensor(paths[back][((grid == SLOT) & is_token)[back]], device=device)
        """The nodes of vectors, sequence by sequence."""


class Tiles:
    """Attention for a stretch of each path, cut into tiles of equally many queries."""

    def __init__(self, paths: Ints, starts: Ints, ends: Ints, device: torch.device) -> None:
        width = _cheapest_width(ends - starts)
        counts = -((starts - ends) // width)
        rows = np.repeat(np.arange(len(paths)), counts)
        earlier_tiles = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        positions = (starts[rows] + width * earlier_tiles)[:, None] + np.arange(width)
        is_real = positions < ends[rows, None]
        queries = paths[rows[:, None], np.minimum(positions, ends[rows, None] - 1)]

        self.count = int(is_real.sum())
        self.nodes = _filled_up(queries[is_real], device)
        """The stretches' nodes, and after the first `count` some filling."""
        self._real = _filled_up(np.flatnonzero(is_real), device)
        self._queries = torch.as_tensor(queries, device=device)
        self._keys = torch.as_tensor(paths[rows], device=device)
        self._reaches = np.minimum(positions[:, -1] + 1, ends[rows])
        is_later = torch.as_tensor(np.arange(paths.shape[1]) > positions[:, None, :, None])
        self._mask = torch.where(is_later.to(device), -torch.inf, 0.0)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """From nodes × heads × size, for the whole tree, to a row for each of `nodes`."""
        at_once, mixed = len(self._mask), []
        if queries.is_cpu and not queries.requires_grad:
            at_once = max(1, _SCORES_IN_CACHE // (queries.shape[1] * self._mask[0].numel()))
        values = values.contiguous()
        with torch.autocast(queries.device.type, enabled=False):
            for first in range(0, len(self._mask), at_once):
                some = slice(first, first + at_once)
                reach = _rounded_up(int(self._reaches[some].max()), _GRAIN)
                seen = (_tiled(own, self._keys[some, :reach]) for own in (keys, values))
                asking, mask = _tiled(queries, self._queries[some]), self._mask[some, ..., :reach]
                mixed.append(_attention(asking, mask, *seen))
        whole = torch.cat(mixed).flatten(0, 1).flatten(1)
        return whole.index_select(0, self._real).to(values.dtype)


def _tiled(states: Tensor, nodes: Tensor) -> Tensor:
    """As tiles × heads × nodes × size."""
    heads = states.shape[1]
    rows = nodes[:, None] * heads + torch.arange(heads, device=nodes.device)[:, None]
    return states.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1).float()


def _attention(queries: Tensor, mask: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Spelled out: given a mask, PyTorch's fused kernel gets Pythia's gradients up to 45% wrong."""
    tiles, heads, width, size = queries.shape
    # Heads that share their keys are stacked.
    scores = queries.view(tiles, keys.shape[1], -1, size) @ keys.mT
    shares = mask.add(scores.view(tiles, heads, width, -1), alpha=size**-0.5).softmax(dim=3)
    return (shares.view_as(scores) @ values).view_as(queries).transpose(1, 2)


def _cheapest_width(lengths: Ints) -> int:
    if lengths.max() == 1:
        return 1
    widths = np.arange(4, min(lengths.max(), _WIDEST_TILE) + 4, 4)
    tiles = np.ceil(lengths / widths[:, None]).sum(axis=1)
    return int(widths[np.argmin(tiles * (widths + _COPYING))])


def _filled_up(values: Ints, device: torch.device) -> Tensor:
    """With zeros, to one of 32 sizes an octave: oneDNN compiles a kernel for each new size."""
    step = max(_GRAIN, 2 ** len(values).bit_length() // 64)
    return torch.as_tensor(np.pad(values, (0, -len(values) % step)), device=device)


def _rounded_up(count: int, step: int) -> int:
    return count + -count % step
