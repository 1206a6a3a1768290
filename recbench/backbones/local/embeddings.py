"""A backbone's last hidden state for a text."""

from collections.abc import Iterator, Mapping

import torch

from recbench.backbones.forward.network import Network
from recbench.backbones.forward.plain import checked_logits, plain_states
from recbench.core.arrays import Floats
from recbench.core.grouping import group_by

_BATCH_TOKENS = 2048


@torch.no_grad()
def read_last_states(
    network: Network, texts: Mapping[str, list[int]]
) -> Iterator[dict[str, Floats]]:
    """In batches of one length each, since padding would let a text's neighbours move it."""
    for length, alike in group_by(texts, lambda name: len(texts[name])).items():
        rows = max(1, _BATCH_TOKENS // length)
        for names in (alike[start : start + rows] for start in range(0, len(alike), rows)):
            batch, starts = [texts[name] for name in names], [length - 1] * len(names)
            states = checked_logits(plain_states(network.model, batch, starts, with_head=False))
            yield dict(zip(names, states.double().cpu().numpy(), strict=True))
