"""A backbone in full precision, even one that would not fit in it.

The weights stay on the CPU as their files have them. Each is taken to the device in fp32 for the
moment of its use. Only the model's plain forward pass is used, and adapters are not merged.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.parametrize import register_parametrization
from torch.nn.utils.rnn import pad_sequence

from recbench.backbones.backbone import Backbone
from recbench.backbones.encoding import SLOT, Completion, Question
from recbench.backbones.local.adapters import add_token_rows
from recbench.backbones.local.loading import load_as_stored
from recbench.backbones.local.unmerged import add_beside
from recbench.cache.stages import Stage
from recbench.core.arrays import Floats

_BATCH = 8


class _Upcast(torch.nn.Module):
    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.to(self.device).float()


class Reference:
    def __init__(self, backbone: Backbone, device: str, tuned: Stage | None = None) -> None:
        self._model, self._device = load_as_stored(backbone), device
        for adapter in backbone.adapters:
            add_token_rows(self._model, adapter)
        for layer in list(self._model.modules()):
            for name, _ in list(layer.named_parameters(recurse=False)):
                register_parametrization(layer, name, _Upcast(device), unsafe=True)
            for name, buffer in list(layer.named_buffers(recurse=False)):
                dtype = torch.float32 if buffer.is_floating_point() else None
                setattr(layer, name, buffer.to(device, dtype))
        for adapter in filter(None, (*backbone.adapters, tuned)):
            add_beside(self._model, adapter)

    def answer_logits(self, questions: Sequence[Question], vectors: torch.Tensor | None) -> Floats:
        found = []
        for start in range(0, len(questions), _BATCH):
            some = questions[start : start + _BATCH]
            own = None if vectors is None else vectors[start : start + _BATCH]
            logits = self._logits([q.tokens for q in some], [len(q.tokens) - 1 for q in some], own)
            found += [row[[q.yes, q.no]].tolist() for row, q in zip(logits, some, strict=True)]
        return np.array(found)

    def token_losses(self, completions: Sequence[Completion]) -> Floats:
        """Of each token of each target in turn."""
        found = []
        for start in range(0, len(completions), _BATCH):
            some = completions[start : start + _BATCH]
            logits = self._logits([c.tokens[:-1] for c in some], [c.target_start - 1 for c in some])
            targets = [token for c in some for token in c.tokens[c.target_start :]]
            found += cross_entropy(logits.cpu(), torch.tensor(targets), reduction="none").tolist()
        return np.array(found)

    @torch.no_grad()
    def _logits(
        self, sequences: list[list[int]], starts: list[int], vectors: torch.Tensor | None = None
    ) -> torch.Tensor:
        """At each sequence's positions from its start on."""
        tokens = pad_sequence([torch.tensor(each) for each in sequences], batch_first=True)
        tokens = tokens.to(self._device)
        ends = enumerate(zip(starts, map(len, sequences), strict=True))
        rows, places = torch.tensor([(row, at) for row, span in ends for at in range(*span)]).T

        def only_wanted(layer: Any, given: Any) -> torch.Tensor:
            hidden: torch.Tensor = given[0][rows, places]
            return hidden[None]

        with ExitStack() as hooks:
            head, entry = self._model.get_output_embeddings(), self._model.get_input_embeddings()
            hooks.enter_context(head.register_forward_pre_hook(only_wanted))
            if vectors is not None:
                slots, flat = (tokens == SLOT).nonzero(as_tuple=True), vectors.flatten(0, 1)
                hooks.enter_context(
                    entry.register_forward_hook(
                        lambda _, __, out: out.index_put(slots, flat.to(out))
                    )
                )
            logits: torch.Tensor = self._model(tokens.clamp(min=0), use_cache=False).logits
        return logits[0]
