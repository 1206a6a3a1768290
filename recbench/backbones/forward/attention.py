"""Causal attention along the paths of a prefix tree, in memory that grows as their tokens do."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout, scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from recbench.backbones.forward.scores import capped, widened
from recbench.core.arrays import Ints

GRAIN = 16
"""Sizes are multiples of this. Kernels round a leftover row or column in another way."""
_COPYING = 24
"""To copy a tile's keys and values costs about as much as this many queries."""
_WIDEST_TILE = 128
_SCORES_IN_CACHE = 2**17
SHORT_PATH = 256
"""Up to this length, a path's scores take less memory than the rest of a layer, and are kept."""
_UNDIVIDED = 2**24
"""Longer paths are taken in parts if they need more scores, keys and values than this."""
_PART_ON_CPU, _PART_ON_GPU = 2**21, 2**27


@dataclass(frozen=True)
class Attention:
    """How one layer attends."""

    scale: float
    window: int | None
    """A token sees so many tokens, itself included."""
    cap: float | None
    dropout: float

    def hides(self, keys: Tensor, queries: Tensor) -> Tensor:
        """From their positions."""
        is_later = keys > queries
        return is_later | (keys <= queries - self.window) if self.window else is_later


class Stretch(Protocol):
    """Some of a tree's nodes, of which the first `count` are real, and what they may attend to."""

    nodes: Tensor
    count: int

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, how: Attention) -> Tensor:
        """From nodes × heads × size, for the whole tree, to a row for each of `nodes`.

        Without gradients it is called once a layer, in order.
        """


class Tiles:
    """A stretch of each path, cut into tiles of equally many queries. It computes in fp32."""

    def __init__(self, paths: Ints, starts: Ints, ends: Ints, device: torch.device) -> None:
        width = _cheapest_width(ends - starts)
        counts = -((starts - ends) // width)
        rows = np.repeat(np.arange(len(paths)), counts)
        earlier_tiles = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        positions = (starts[rows] + width * earlier_tiles)[:, None] + np.arange(width)
        is_real = positions < ends[rows, None]
        positions = np.minimum(positions, ends[rows, None] - 1)
        queries = paths[rows[:, None], positions]

        self.count = int(is_real.sum())
        self.nodes = filled_up(queries[is_real], device)
        self._real = filled_up(np.flatnonzero(is_real), device)
        self._queries = torch.as_tensor(queries, device=device)
        self._keys = torch.as_tensor(paths[rows], device=device)
        self._positions = torch.as_tensor(positions, device=device)[:, None, :, None]
        self._reaches, self._is_short = positions[:, -1] + 1, paths.shape[1] <= SHORT_PATH
        self._masks: dict[int | None, Tensor] = {}

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, how: Attention) -> Tensor:
        at_once, attend = self._at_once(queries, keys), self._attend
        if torch.is_grad_enabled() and not self._is_short:
            attend = partial(checkpoint, attend, use_reentrant=False)
        values = values.contiguous()
        with torch.autocast(queries.device.type, enabled=False):
            firsts = range(0, len(self._keys), at_once)
            mixed = [attend(slice(at, at + at_once), queries, keys, values, how) for at in firsts]
        whole = torch.cat(mixed).flatten(0, 1).flatten(1)
        return whole.index_select(0, self._real).to(values.dtype)

    def _at_once(self, queries: Tensor, keys: Tensor) -> int:
        tiles, length = self._keys.shape
        scores = queries.shape[1] * self._queries.shape[1] * length
        if queries.is_cpu and not queries.requires_grad:
            return max(1, _SCORES_IN_CACHE // scores)
        a_tile = scores + 2 * length * keys.shape[1] * keys.shape[2]
        if self._is_short or tiles * a_tile <= _UNDIVIDED:
            return tiles
        return max(1, (_PART_ON_CPU if queries.is_cpu else _PART_ON_GPU) // a_tile)

    def _attend(
        self, some: slice, queries: Tensor, keys: Tensor, values: Tensor, how: Attention
    ) -> Tensor:
        """Spelled out, since PyTorch's fused kernel gets Pythia's gradients badly wrong."""
        reach = rounded_up(int(self._reaches[some].max()), GRAIN)
        queries = _tiled(queries, self._queries[some])
        keys, values = (_tiled(own, self._keys[some, :reach]) for own in (keys, values))
        tiles, heads, width, size = queries.shape
        # Heads that share their keys are stacked.
        stacked = queries.view(tiles, keys.shape[1], -1, size) @ keys.mT
        scores, mask = stacked.view(tiles, heads, width, -1), self._mask(some, reach, how)
        if how.cap:
            scores = mask + capped(scores * how.scale, how.cap)
        else:
            scores = mask.add(scores, alpha=how.scale)
        shares = dropout(scores.softmax(dim=3), how.dropout)
        return (shares.view_as(stacked) @ values).view_as(queries).transpose(1, 2)

    def _mask(self, some: slice, reach: int, how: Attention) -> Tensor:
        def made(positions: Tensor, length: int) -> Tensor:
            columns = torch.arange(length, device=positions.device)
            return torch.where(how.hides(columns, positions), -torch.inf, 0.0)

        if not self._is_short:
            return made(self._positions[some], reach)
        if how.window not in self._masks:
            self._masks[how.window] = made(self._positions, self._keys.shape[1])
        return self._masks[how.window][some, ..., :reach]


class Rows:
    """Whole paths, through PyTorch's fused kernel, which keeps no scores.

    It repeats the attention within a shared start, which is little beside the linear layers.
    """

    def __init__(self, paths: Ints, starts: Ints, ends: Ints, device: torch.device) -> None:
        columns = np.arange(paths.shape[1])
        is_token = columns < ends[:, None]
        is_real = is_token & (columns >= starts[:, None])
        self.count = int(is_real.sum())
        self.nodes = filled_up(paths[is_real], device)
        self._real = filled_up(np.flatnonzero(is_real), device)
        # Any node can pad. They take turns, since a GPU adds up one node's gradients one by one.
        padding = np.arange(paths.size).reshape(paths.shape) % (paths.max() + 1)
        self._paths = torch.as_tensor(np.where(is_token, paths, padding), device=device)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, how: Attention) -> Tensor:
        def by_row(states: Tensor) -> Tensor:
            rows = states.to(values.dtype).index_select(0, self._paths.flatten())
            # Only some of the fused kernels let heads share their keys.
            if (sharing := queries.shape[1] // states.shape[1]) > 1:
                rows = rows.repeat_interleave(sharing, dim=1)
            return rows.view(*self._paths.shape, *rows.shape[1:]).transpose(1, 2)

        mask, length = None, self._paths.shape[1]
        if how.window and how.window < length:
            columns = torch.arange(length, device=queries.device)
            mask = ~how.hides(columns, columns[:, None])
        queries, keys, seen = by_row(queries), by_row(keys), by_row(values)
        mixed = scaled_dot_product_attention(
            queries, keys, seen, mask, how.dropout, is_causal=mask is None, scale=how.scale
        )
        return mixed.transpose(1, 2).flatten(0, 1).flatten(1).index_select(0, self._real)


def _tiled(states: Tensor, nodes: Tensor) -> Tensor:
    """As tiles × heads × nodes × size."""
    heads = states.shape[1]
    rows = nodes[:, None] * heads + torch.arange(heads, device=nodes.device)[:, None]
    return widened(states.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1))


def _cheapest_width(lengths: Ints) -> int:
    if lengths.max() == 1:
        return 1
    widths = np.arange(4, min(lengths.max(), _WIDEST_TILE) + 4, 4)
    tiles = np.ceil(lengths / widths[:, None]).sum(axis=1)
    return int(widths[np.argmin(tiles * (widths + _COPYING))])


def filled_up(values: Ints, device: torch.device) -> Tensor:
    """With zeros, to one of 32 sizes an octave: oneDNN compiles a kernel for each new size."""
    step = max(GRAIN, 2 ** len(values).bit_length() // 64)
    return torch.as_tensor(np.pad(values, (0, -len(values) % step)), device=device)


def rounded_up(count: int, step: int) -> int:
    return count + -count % step
