"""Transformers' beam search, over the whole vocabulary.

Prompts are searched one at a time, since padding would let their neighbours move their scores.
"""

from dataclasses import replace
from typing import Any

import torch
from transformers import GenerationConfig

from recbench.backbones.forward.network import Network
from recbench.backbones.forward.plain import checked_logits, entrance
from recbench.backbones.language_model import Generation, Request
from recbench.backbones.local.chat_encoding import ChatEncoder, EncodedPrompt
from recbench.backbones.local.greedy import Greedy

Tokens = tuple[int, ...]
# Transformers fills places that no sequence has reached with a score of -1e9.
_UNREACHED = -1e8


class BeamSearch(Greedy):
    """Adds `search`. A beam ends just as a greedy sequence does."""

    def __init__(self, network: Network, encoder: ChatEncoder) -> None:
        super().__init__(network, encoder)
        # What the model's own configuration asks for, such as sampling, would be merged in.
        network.model.generation_config = GenerationConfig()

    def search(self, request: Request, n: int) -> list[Generation]:
        prompt, best = self._encoder.encode(request), dict[str, Generation]()
        for written, logprob in self._beams(prompt, n):
            if generation := self._finished(prompt, written):
                best.setdefault(generation.text, replace(generation, logprob=logprob))
        return list(best.values())

    def _beams(self, prompt: EncodedPrompt, n: int) -> list[tuple[Tokens, float]]:
        """The best sequences of new tokens, each with the sum of their log-probabilities."""
        start, device = len(prompt.tokens), entrance(self._network.model)

        def written(sequences: torch.Tensor) -> list[Tokens]:
            return [tuple(own) for own in sequences[:, start:].tolist()]

        def restricted(sequences: torch.Tensor, logprobs: torch.Tensor) -> torch.Tensor:
            checked_logits(logprobs)
            if sequences.shape[1] > start or prompt.withheld is None:
                return logprobs
            # The allowed tokens keep their shares of the whole vocabulary.
            kept = torch.full_like(logprobs, -torch.inf)
            allowed = self._encoder.starting_with(prompt.withheld)
            kept[:, allowed] = logprobs[:, allowed]
            return kept

        def stopped(sequences: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            ended = [bool(self._finished(prompt, own)) for own in written(sequences)]
            return torch.tensor(ended, device=device)

        tokens = torch.tensor([prompt.tokens], device=device)
        found = self._network.model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            num_beams=n,
            num_return_sequences=n,
            length_penalty=0.0,
            max_new_tokens=min(prompt.max_tokens, self._encoder.room_after(prompt)),
            logits_processor=[restricted],
            stopping_criteria=[stopped],
            return_dict_in_generate=True,
            output_scores=True,
        )
        lengths, scores = (found.beam_indices >= 0).sum(dim=1), found.sequences_scores.tolist()
        trios = zip(written(found.sequences), lengths.tolist(), scores, strict=True)
        return [(own[:length], score) for own, length, score in trios if score > _UNREACHED]
