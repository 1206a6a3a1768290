"""The packed pass for beams: continuations of prompts, whose keys and values are held once."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from recbench.backbones.forward.attention import Attention, Stretch
from recbench.backbones.forward.network import Network
from recbench.backbones.forward.plain import entrance
from recbench.backbones.forward.prefixes import PrefixTree, Tokens
from recbench.backbones.forward.scores import capped, widened
from recbench.core.arrays import Ints

Memory = list[tuple[Tensor, Tensor]]
"""Each layer's keys and values."""


class Branches:
    """The last hidden states of branches that grow from some prompts."""

    def __init__(self, network: Network, prompts: Tokens) -> None:
        assert network.decoder
        self._decoder, self._device = network.decoder, entrance(network.model)
        self._prompts, self._owners = prompts, np.arange(len(prompts))
        self._lengths = np.array([len(own) for own in prompts])
        self._shared: Memory = []
        self._own: Memory = []

    def first(self) -> Tensor:
        """A row for each prompt."""
        longest = int(self._lengths.max())
        fuses = self._decoder.fuses(longest)
        tree = PrefixTree(self._prompts, (self._lengths - 1).tolist(), self._device, fuses=fuses)
        # Padded on the left, so that a sliding window covers the same columns of every prompt.
        positions = np.arange(-longest, 0) + self._lengths[:, None]
        paths = self._tensor(np.take_along_axis(tree.paths, positions.clip(min=0), axis=1))
        self._is_padding = self._tensor(positions < 0)
        tree.all, tree.wanted = (_Kept(own, paths, self._shared) for own in (tree.all, tree.wanted))
        states = self._decoder.states(tree)
        self._own = [(k[:, :, :0], v[:, :, :0]) for k, v in self._shared]
        return states

    def next(self, rows: list[int], tokens: list[int]) -> Tensor:
        """Each of `tokens` continues the branch of its row in the last answer.

        The branches of a prompt lie together, in the order of the prompts.
        """
        self._owners = owners = self._owners[rows]
        ranks = ranks_within(owners)
        grid = np.zeros((len(self._prompts), ranks.max() + 1), int)
        grid[owners, ranks] = np.arange(len(rows))
        tips = _Tips(
            tokens=self._tensor(tokens),
            positions=self._tensor(self._lengths[owners]),
            parents=self._tensor(rows),
            grid=self._tensor(grid.ravel()),
            cells=self._tensor(owners * grid.shape[1] + ranks),
            is_padding=self._is_padding[:, None],
            layers=zip(self._shared, self._own, strict=True),
        )
        states = self._decoder.states(tips)
        self._own, self._lengths = tips.grown, self._lengths + 1
        return states

    def _tensor(self, values: Ints | list[int]) -> Tensor:
        return torch.as_tensor(values, device=self._device)


class _Kept:
    """Attends as another stretch does, and keeps keys and values: heads × paths × tokens × size."""

    def __init__(self, stretch: Stretch, paths: Tensor, memory: Memory) -> None:
        self.nodes, self.count = stretch.nodes, stretch.count
        self._stretch, self._paths, self._memory = stretch, paths, memory

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, how: Attention) -> Tensor:
        self._memory.append((self._by_path(keys), self._by_path(values)))
        return self._stretch.attend(queries, keys, values, how)

    def _by_path(self, states: Tensor) -> Tensor:
        along = _by_head(states).index_select(1, self._paths.flatten())
        return along.view(len(along), *self._paths.shape, -1)


@dataclass
class _Tips:
    """A tree of each branch's newest token, which attends to its prompt and to its own branch."""

    tokens: Tensor
    positions: Tensor
    parents: Tensor
    grid: Tensor
    """Equally many branches for each prompt, flattened. Any branch fills a spare cell."""
    cells: Tensor
    """Where each branch lies in the grid."""
    is_padding: Tensor
    layers: Iterator[tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]]
    grown: Memory = field(default_factory=list)
    """As heads × branches × tokens × size."""

    def __post_init__(self) -> None:
        self.count, self.slots = len(self.tokens), self.tokens[:0]
        self.nodes = torch.arange(self.count, device=self.tokens.device)

    # As attributes these would be cycles, which keep each step's keys until garbage is collected.
    @property
    def all(self) -> Stretch:
        return self

    @property
    def wanted(self) -> Stretch:
        return self

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, how: Attention) -> Tensor:
        (shared_keys, shared_values), earlier = next(self.layers)
        own_keys, own_values = (
            torch.cat([old.index_select(1, self.parents), _by_head(new)[:, :, None]], dim=2)
            for old, new in zip(earlier, (keys, values), strict=True)
        )
        self.grown.append((own_keys, own_values))
        heads, prompts, length, size = shared_keys.shape
        # Heads that share their keys are stacked: heads × branches × stack × size.
        asking = _by_head(queries.view(self.count, heads, -1, size)) * how.scale

        def by_prompt(rows: Tensor) -> Tensor:
            return rows.index_select(1, self.grid).view(heads, prompts, -1, rows.shape[3])

        def by_branch(rows: Tensor) -> Tensor:
            return rows.view(heads, len(self.grid), -1, rows.shape[3]).index_select(1, self.cells)

        with torch.autocast(queries.device.type, enabled=False):
            of_prompt = capped(by_prompt(asking) @ shared_keys.mT, how.cap)
            of_prompt = by_branch(of_prompt.masked_fill_(self.is_padding, -torch.inf))
            scores = torch.cat([of_prompt, capped(asking @ own_keys.mT, how.cap)], dim=3)
            if how.window:
                scores[..., : -how.window] = -torch.inf
            shares = scores.softmax(dim=3)
            mixed = by_branch(by_prompt(shares[..., :length]) @ shared_values)
            mixed += shares[..., length:] @ own_values
        return mixed.transpose(0, 1).flatten(1).to(values.dtype)


def ranks_within(groups: Ints) -> Ints:
    """Each value's place among its equals, in a sorted array.

    >>> ranks_within(np.array([0, 0, 3, 3, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _by_head(states: Tensor) -> Tensor:
    return widened(states.transpose(0, 1))
