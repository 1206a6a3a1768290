"""Transformers' beam search, free or held to a set of strings.

Prompts are searched one at a time, since padding would let their neighbours move their scores.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import torch
from transformers import GenerationConfig

from recbench.backbones.forward.network import Network
from recbench.backbones.forward.plain import checked_logits, entrance
from recbench.backbones.language_model import Choices, Generation, Request
from recbench.backbones.local.chat_encoding import ChatEncoder, EncodedPrompt
from recbench.backbones.local.greedy import Greedy
from recbench.core.errors import InputError

Tokens = tuple[int, ...]
# Transformers fills places that no sequence has reached with a score of -1e9.
_UNREACHED = -1e8
_LAST_WORD = re.compile(r"\s?\S*\s*\Z")


class _Trie:
    """The tokens of each choice, after a prompt with this ending."""

    def __init__(self, encoder: ChatEncoder, ending: str, choices: Choices) -> None:
        self.replaced, paths = encoder.choices(ending, choices.strings)
        self.depth = max(map(len, paths))
        self.following: dict[Tokens, set[int]] = {}
        self.strings: dict[Tokens, list[str]] = {}
        """Several, where the tokenizer cannot tell them apart."""
        for string, path in zip(choices.strings, paths, strict=True):
            self.strings.setdefault(tuple(path), []).append(string)
            for length, token in enumerate(path):
                self.following.setdefault(tuple(path[:length]), set()).add(token)


class BeamSearch(Greedy):
    """Adds `search`. A beam ends just as a greedy sequence does."""

    def __init__(self, network: Network, encoder: ChatEncoder) -> None:
        super().__init__(network, encoder)
        # What the model's own configuration asks for, such as sampling, would be merged in.
        network.model.generation_config = GenerationConfig()
        self._trie = lru_cache(maxsize=4)(_Trie)

    def search(self, request: Request, n: int, choices: Choices | None) -> list[Generation]:
        best: dict[str, Generation] = {}
        for generation in self._among(request, n, choices) if choices else self._free(request, n):
            best.setdefault(generation.text, generation)
        return list(best.values())[:n]

    def _free(self, request: Request, n: int) -> Iterable[Generation]:
        prompt = self._encoder.encode(request)

        def restrict(written: Tokens, logprobs: torch.Tensor) -> torch.Tensor:
            if written or prompt.withheld is None:
                return logprobs
            return _only(self._encoder.starting_with(prompt.withheld), logprobs)

        finished = partial(self._finished, prompt)
        for written, logprob in self._beams(prompt, n, restrict, finished):
            if generation := finished(written):
                yield replace(generation, logprob=logprob)

    def _among(self, request: Request, n: int, choices: Choices) -> Iterable[Generation]:
        prompt, last_word = self._encoder.encode(request), _LAST_WORD.search(request.text[-100:])
        ending = "" if prompt.is_chat or not last_word else last_word[0]
        trie = self._trie(self._encoder, ending, choices)
        tokens = prompt.tokens + ([] if prompt.withheld is None else [prompt.withheld])
        tokens = tokens[: len(tokens) - trie.replaced] or self._encoder.boundary()
        [end] = self._encoder.boundary()

        def restrict(written: Tokens, logprobs: torch.Tensor) -> torch.Tensor:
            allowed = _only(trie.following.get(written, ()), logprobs)
            if written in trie.strings:
                # The end token only closes the beam. It is no part of the choice's probability.
                allowed[end] = 0
            return allowed

        start = EncodedPrompt(tokens, trie.depth + 1)
        if start.max_tokens > self._encoder.room_after(start):
            raise InputError(
                f"A prompt of {len(tokens)} tokens leaves no room in the backbone's context for a "
                f"choice of {trie.depth}: {request.text[:200]!r}"
            )
        for written, logprob in self._beams(start, n, restrict, lambda own: own[-1] == end):
            yield from (Generation(s, logprob=logprob) for s in trie.strings.get(written[:-1], ()))

    def _beams(
        self,
        prompt: EncodedPrompt,
        n: int,
        restrict: Callable[[Tokens, torch.Tensor], torch.Tensor],
        is_finished: Callable[[Tokens], object],
    ) -> list[tuple[Tokens, float]]:
        """The best sequences of new tokens, each with the sum of their log-probabilities."""
        start, device = len(prompt.tokens), entrance(self._network.model)

        def written(sequences: torch.Tensor) -> list[Tokens]:
            return [tuple(own) for own in sequences[:, start:].tolist()]

        def restricted(sequences: torch.Tensor, logprobs: torch.Tensor) -> torch.Tensor:
            return torch.stack(list(map(restrict, written(sequences), checked_logits(logprobs))))

        def stopped(sequences: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            ended = [bool(is_finished(own)) for own in written(sequences)]
            return torch.tensor(ended, device=device)

        tokens, beams = torch.tensor([prompt.tokens], device=device), max(n, 2)
        found = self._network.model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            num_beams=beams,
            num_return_sequences=beams,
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


def _only(tokens: Iterable[int], logprobs: torch.Tensor) -> torch.Tensor:
    """The others are ruled out. These keep their shares of the whole vocabulary."""
    kept, places = torch.full_like(logprobs, -torch.inf), list(tokens)
    kept[places] = logprobs[places]
    return kept
