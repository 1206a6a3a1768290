"""Generating the likeliest token again and again, for many prompts at once."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from recbench.backbones.forward.network import Network
from recbench.backbones.forward.plain import checked_logits
from recbench.backbones.language_model import Generation
from recbench.backbones.local.chat_encoding import ChatEncoder, EncodedPrompt
from recbench.backbones.local.stepping import cache_tokens, fastest_steps
from recbench.core.grouping import group_by

MOST_ROWS = 96
_FAMILY_TOKENS, _FAMILY_ROWS = 32, 8
"""Prompts are batched together if so many of them begin with the same so many tokens."""


class Greedy:
    def __init__(self, network: Network, encoder: ChatEncoder) -> None:
        self._network, self._encoder = network, encoder
        self._steps = fastest_steps(network)
        # Only its end tokens are taken from the generation config: no sampling, and no penalty.
        ends = np.atleast_1d(network.model.generation_config.eos_token_id).tolist()
        self._ends = encoder.end_tokens | set(ends) - {None}
        self._batch_tokens = cache_tokens(network.model)

    def generate(self, prompts: dict[str, EncodedPrompt]) -> Iterator[dict[str, Generation]]:
        """Generations under their prompts' names, as soon as they end."""
        starts = {name: tuple(each.tokens[:_FAMILY_TOKENS]) for name, each in prompts.items()}
        common = {own for own, count in Counter(starts.values()).items() if count >= _FAMILY_ROWS}
        # Not by name, which differs between the arms.
        tokens = {name: each.tokens for name, each in prompts.items()}
        longest_first = sorted(prompts, key=lambda name: (-len(tokens[name]), tokens[name]))
        families = group_by(longest_first, lambda name: starts[name] in common and starts[name])
        for names in families.values():
            longest_output = max(prompts[name].max_tokens for name in names)
            while names:
                width = len(prompts[names[0]].tokens) + longest_output
                most = max(1, min(MOST_ROWS, self._batch_tokens // width))
                # Evenly, since a step costs a few rows nearly as much as many.
                rows = math.ceil(len(names) / math.ceil(len(names) / most))
                yield from self._generate_batch({name: prompts[name] for name in names[:rows]})
                names = names[rows:]

    @torch.no_grad()
    def _generate_batch(self, prompts: dict[str, EncodedPrompt]) -> Iterator[dict[str, Generation]]:
        room = max(each.max_tokens for each in prompts.values())
        steps = self._steps(self._network, [each.tokens for each in prompts.values()], room)
        logits = checked_logits(steps.first())
        written: dict[str, list[int]] = {name: [] for name in prompts}
        logprobs = dict.fromkeys(prompts, 0.0)
        while True:
            ended, going_on = {}, []
            withheld = [None if own else prompts[name].withheld for name, own in written.items()]
            chosen, chosen_logprobs = self._likeliest(logits, withheld)
            for row, (name, tokens) in enumerate(written.items()):
                tokens.append(chosen[row])
                logprobs[name] += chosen_logprobs[row]
                if generation := self._finished(prompts[name], tokens):
                    ended[name] = replace(generation, logprob=logprobs[name])
                else:
                    going_on.append(row)
            if ended:
                yield ended
            if not going_on:
                return
            written = {name: tokens for name, tokens in written.items() if name not in ended}
            logits = checked_logits(steps.next(going_on, [own[-1] for own in written.values()]))

    def _likeliest(
        self, logits: torch.Tensor, withheld: list[int | None]
    ) -> tuple[list[int], list[float]]:
        """Each row's token and its log-probability. All at once, since each read stalls a GPU."""
        tokens = logits.argmax(dim=1)
        for row, start in enumerate(withheld):
            if start is not None:
                allowed = self._encoder.starting_with(start)
                tokens[row] = allowed[int(logits[row, allowed].argmax())]
        logprobs = logits.gather(1, tokens[:, None])[:, 0] - logits.float().logsumexp(dim=1)
        return tokens.tolist(), logprobs.tolist()

    def _finished(self, prompt: EncodedPrompt, written: Sequence[int]) -> Generation | None:
        if written[-1] in self._ends:
            return Generation.of(self._encoder.decode(prompt, written[:-1]))
        is_full = len(written) >= min(prompt.max_tokens, self._encoder.room_after(prompt))
        if not (is_full or prompt.stop):
            return None
        text = self._encoder.decode(prompt, written)
        generation = Generation.of(text, truncated=True).until(prompt.stop)
        return generation if is_full or not generation.truncated else None
