"""What a backbone writes when it always takes its likeliest token."""

from collections.abc import Sequence

import torch

from recbench.backbones.backbone import Backbone
from recbench.backbones.encoding import Completion
from recbench.backbones.forward.plain import checked_logits
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.prompt import Prompt

_BATCH = 16
_LONGEST_TARGET = 32
_BEYOND_THE_TARGET = 4


class Completer:
    def __init__(self, backbone: Backbone, device: str) -> None:
        self._encoder, self._network = load_encoder(backbone), load_network(backbone, device)

    @torch.no_grad()
    def is_verbatim(self, prompts: Sequence[Prompt], targets: Sequence[str]) -> list[bool]:
        """Whether each prompt is continued with just its target. One pass tells."""
        completions, verbatim = self._encoder.completions(prompts, targets), []
        for start in range(0, len(completions), _BATCH):
            batch = completions[start : start + _BATCH]
            logits, tokens = self._network.target_logits(batch)
            lengths = [len(each.tokens) - each.target_start for each in batch]
            right = (checked_logits(logits).argmax(dim=1) == tokens).split(lengths)
            verbatim += [bool(own.all()) for own in right]
        return verbatim

    @torch.no_grad()
    def continuation(self, prompt: Prompt, target: str) -> str:
        """About as many tokens as the target has, and a few more."""
        [whole] = self._encoder.completions([prompt], [target])
        tokens = whole.tokens[: whole.target_start]
        opening = self._encoder.text(tokens)
        length = min(len(whole.tokens), len(tokens) + _LONGEST_TARGET) + _BEYOND_THE_TARGET
        while len(tokens) < min(length, self._encoder.max_tokens):
            logits, _ = self._network.target_logits([Completion([*tokens, 0], len(tokens), 0)])
            tokens = [*tokens, int(checked_logits(logits).argmax())]
        return self._encoder.text(tokens).removeprefix(opening)
