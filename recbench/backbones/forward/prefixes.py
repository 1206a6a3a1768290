"""A batch as a tree: no padding, and a start that several sequences share is held once."""

from itertools import chain

import numpy as np
import torch

from recbench.backbones.encoding import SLOT
from recbench.backbones.forward.attention import GRAIN, Rows, Stretch, Tiles, filled_up, rounded_up

Tokens = list[list[int]]
"""Of each sequence in a batch."""


class PrefixTree:
    """Its nodes are tokens. Each sequence is a path, of which the part from `starts` is wanted."""

    def __init__(
        self,
        sequences: Tokens,
        starts: list[int],
        device: torch.device,
        shares: bool = True,
        fuses: bool = False,
    ) -> None:
        order = np.array(sorted(range(len(sequences)), key=sequences.__getitem__))
        lengths = np.array([len(sequences[row]) for row in order])
        columns = np.arange(rounded_up(int(lengths.max()), GRAIN))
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

        self.tokens = filled_up(grid[is_own].clip(min=0), device)
        self.positions = filled_up(is_own.nonzero()[1], device)
        stretch = Rows if fuses else Tiles
        self.all: Stretch = stretch(paths, shared, lengths, device)
        back = np.argsort(order)
        self.paths = paths[back]
        """Each sequence's nodes, and then some filling."""
        self.wanted: Stretch = stretch(paths[back], np.array(starts), lengths[back], device)
        self.slots = torch.as_tensor(paths[back][((grid == SLOT) & is_token)[back]], device=device)
        """The nodes of vectors, sequence by sequence."""
