"""The next token's logits for a batch of growing sequences."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from recbench import progress
from recbench.llm.encoding import Completion, shared_length
from recbench.llm.network import Network


class PlainSteps:
    """Reads every sequence anew for each token, which any causal model can do."""

    def __init__(self, network: Network, prompts: Sequence[list[int]]) -> None:
        self._network, self._sequences = network, list(prompts)

    def first(self) -> torch.Tensor:
        unfinished = [Completion([*tokens, 0], len(tokens), 0) for tokens in self._sequences]
        return self._network.target_logits(unfinished)[0]

    def next(self, rows: list[int], tokens: list[int]) -> torch.Tensor:
        """Keep only these rows, and add a token to each."""
        self._sequences = [[*self._sequences[r], t] for r, t in zip(rows, tokens, strict=True)]
        return self.first()


class CachedSteps:
    """Pads on the left, keeps keys and values, and reads a start that all prompts share once."""

    def __init__(self, network: Network, prompts: Sequence[list[int]]) -> None:
        self._model, self._prompts = network.model, prompts
        self._accepted = inspect.signature(self._model.forward).parameters
        self._cache = DynamicCache(config=self._model.config)
        width = max(map(len, prompts))
        self._padding = self._tensor([width - len(tokens) for tokens in prompts])
        self._tokens = self._tensor([[0] * (width - len(tokens)) + tokens for tokens in prompts])
        self._read = 0

    def first(self) -> torch.Tensor:
        if len(self._prompts) > 1 and {type(each) for each in self._cache.layers} == {DynamicLayer}:
            self._read_shared_start()
        return self._forward(self._tokens[:, self._read :], self._padding)

    def next(self, rows: list[int], tokens: list[int]) -> torch.Tensor:
        """Keep only these rows, and add a token to each."""
        if len(rows) < len(self._padding):
            self._cache.reorder_cache(self._tensor(rows))
            self._padding = self._padding[rows]
        return self._forward(self._tensor(tokens)[:, None], self._padding)

    def _read_shared_start(self) -> None:
        shared = min(shared_length(self._prompts[0], tokens[:-1]) for tokens in self._prompts)
        if not shared:
            return
        self._forward(self._tensor([self._prompts[0][:shared]]), self._tensor([0]))
        # Each row takes as much of it as fits after its padding, and reads the rest itself.
        places = (self._tensor(range(shared)) - self._padding[:, None]).clamp(min=0)
        for layer in self._cache.layers:
            layer.keys = layer.keys[0, :, places].transpose(0, 1)
            layer.values = layer.values[0, :, places].transpose(0, 1)

    def _forward(self, tokens: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        self._read += tokens.shape[1]
        positions = self._tensor(range(self._read)) - padding[:, None]
        optional = {
            "position_ids": positions[:, -tokens.shape[1] :].clamp(min=0),
            "logits_to_keep": 1,
        }
        logits: torch.Tensor = self._model(
            input_ids=tokens,
            attention_mask=(positions >= 0).long(),
            cache=self._cache,
            use_cache=True,
            **{name: value for name, value in optional.items() if name in self._accepted},
        ).logits
        return logits[:, -1]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)


Steps = type[PlainSteps] | type[CachedSteps]


@torch.no_grad()
def fastest_steps(network: Network) -> Steps:
    """The cache is used only if it matches the plain forward pass on a sample."""

    def sample(kind: Steps) -> torch.Tensor:
        steps = kind(network, [[5, 11, 7, 13, 17], [5, 11, 7, 19], [5, 11, 7, 23, 29, 31]])
        return torch.cat([steps.first(), steps.next([1, 2], [13, 5]), steps.next([0], [7])])

    plain = sample(PlainSteps)
    try:
        if (sample(CachedSteps) - plain).abs().max() <= 1e-3 * (plain.max() - plain.min()):
            return CachedSteps
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
        pass  # A recurrent model has no keys and values, and each fails in its own way.
    progress.say("the backbone keeps no usable cache; reading the whole text anew for each token")
    return PlainSteps
