"""Reading logits out of any causal language model."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Identity

from recbench.backbones.encoding import Completion, Question, in_token_order
from recbench.backbones.forward.allocation import reuse_freed_memory
from recbench.backbones.forward.decoder import Decoder, decoder_for
from recbench.backbones.forward.linear import project, token_losses
from recbench.backbones.forward.plain import (
    entrance,
    has_linear_head,
    logit_cap,
    plain_states,
    rounding,
)
from recbench.backbones.forward.prefixes import PrefixTree, Tokens
from recbench.backbones.forward.scores import capped, widened
from recbench.backbones.lazy import Lazy
from recbench.core import progress
from recbench.core.arrays import Floats, Ints
from recbench.training.memory import is_out_of_memory

TOKEN_BUDGET = 8192


class Network:
    """A causal model. Adapters are attached to `model` in place, and then take part.

    Logits and losses are in fp32 at least, whatever the model computes in.
    """

    def __init__(self, model: Any, name: str) -> None:
        reuse_freed_memory()
        self.model = model
        self.token_budget = TOKEN_BUDGET
        """The most tokens in a batch of `read_answers`. One question is never split."""
        self.shares_prefixes = True
        self.uses_shortcut = has_linear_head(model, name)
        self.decoder = self._proven_decoder(name) if self.uses_shortcut else None
        self._cap = logit_cap(model) if self.uses_shortcut else None
        if not self.decoder and model.config.model_type == "gpt_neox" and model.dtype.itemsize >= 4:
            # PyTorch's fused attention gets Pythia's gradients wrong. Half types would overflow.
            model.set_attn_implementation("eager")
        if not self.uses_shortcut:
            progress.say(f"{name} does more than a linear head; using its slower full forward pass")

    @property
    def head(self) -> Any:
        """From states to logits. Without the shortcut, the states are logits already."""
        return self.model.get_output_embeddings() if self.uses_shortcut else Identity()

    def logits(self, states: Tensor) -> Tensor:
        """The head, and then the model's soft cap if it has one."""
        states = states.to(self.head.weight) if self.uses_shortcut else states
        return capped(project(self.head, states), self._cap)

    @torch.no_grad()
    def mean_embedding(self) -> Tensor:
        embeddings = self.model.get_input_embeddings()
        tokens = torch.arange(len(embeddings.weight), device=entrance(self.model))
        # Through the layer, not from its weights, since some models scale them.
        sums = [embeddings(some).float().sum(dim=0) for some in tokens.split(4096)]
        return torch.stack(sums).sum(dim=0) / len(tokens)

    def answer_logits(self, questions: Sequence[Question], vectors: Tensor | None = None) -> Tensor:
        """The logits of Yes and No after each question, as questions × 2.

        `vectors`, as questions × slots × width, fill the questions' slots.
        """
        sequences = [question.tokens for question in questions]
        last = self._states(sequences, [len(tokens) - 1 for tokens in sequences], vectors)
        answers = torch.tensor([[q.yes, q.no] for q in questions], device=last.device)
        if self.uses_shortcut:
            rows: Tensor = self.head.weight[answers]
            logits = (widened(last[:, None, :]) * widened(rows)).sum(dim=2)
            logits = logits if self.head.bias is None else logits + self.head.bias[answers]
        else:
            logits = widened(last.gather(1, answers))
        return capped(logits, self._cap).to(entrance(self.model))

    def target_losses(self, completions: Sequence[Completion]) -> Tensor:
        """Each completion's mean next-token loss, over its target alone."""
        losses = token_losses(self.head, *self._targets(completions), self._cap)
        lengths = torch.tensor([len(each.tokens) - each.target_start for each in completions])
        rows = torch.repeat_interleave(lengths).to(losses.device)
        sums = losses.new_zeros(len(lengths)).index_add(0, rows, losses)
        return (sums / lengths.to(sums)).to(entrance(self.model))

    def target_logits(self, completions: Sequence[Completion]) -> tuple[Tensor, Tensor]:
        """For each token of each target in turn: the logits that predict it, and the token."""
        states, tokens = self._targets(completions)
        return widened(self.logits(states)).to(entrance(self.model)), tokens.to(
            entrance(self.model)
        )

    @torch.no_grad()
    def read_answers(
        self,
        questions: Sequence[Question],
        done: Callable[[Ints], None] = lambda rows: None,
        vectors: Callable[[Ints], Tensor | None] = lambda rows: None,
        logits: Floats | None = None,
    ) -> Floats:
        """`answer_logits` for any number of questions. `done` is told the rows of each batch.

        `logits` is filled in place, where it holds NaN.
        """
        sequences = Lazy(lambda question: question.tokens, questions)
        logits = np.full((len(questions), 2), np.nan) if logits is None else logits
        for batch in (_by_prefix if self.decoder else _by_length)(sequences, self.token_budget):
            if not np.isnan(logits[batch]).any():
                continue
            own = self.answer_logits([questions[row] for row in batch], vectors(batch))
            logits[batch] = own.cpu().numpy()
            done(batch)
        return logits

    def _targets(self, completions: Sequence[Completion]) -> tuple[Tensor, Tensor]:
        sequences = [each.tokens[:-1] for each in completions]
        states = self._states(sequences, [each.target_start - 1 for each in completions], None)
        tokens = [token for each in completions for token in each.tokens[each.target_start :]]
        return states, torch.tensor(tokens, device=states.device)

    def _states(self, sequences: Tokens, starts: list[int], vectors: Tensor | None) -> Tensor:
        """Hidden states with the shortcut, which spares most of the head's work; else logits."""
        if self.decoder:
            states = self._packed(self.decoder, sequences, starts, vectors)
        else:
            states = plain_states(self.model, sequences, starts, not self.uses_shortcut, vectors)
        return states.to(self.head.weight) if self.uses_shortcut else states

    def _packed(
        self, decoder: Decoder, sequences: Tokens, starts: list[int], vectors: Tensor | None = None
    ) -> Tensor:
        device, fuses = entrance(self.model), decoder.fuses(max(map(len, sequences)))
        tree = PrefixTree(sequences, starts, device, self.shares_prefixes, fuses)
        return decoder.states(tree, vectors)

    @torch.no_grad()
    def _proven_decoder(self, name: str) -> Decoder | None:
        """It is used only if it matches the plain forward pass on a sample."""
        if (decoder := decoder_for(self.model)) is None:
            return None
        sample = [[5, 11, 7, 13, 17, 19], [5, 11, 7, 23], [29, 5, 11, 31, 37]], [3, 0, 4]
        plain = plain_states(self.model, *sample, with_head=False).float()
        try:
            quick = self._packed(decoder, *sample).float()
            if (quick - plain).norm() <= max(1e-3, 8 * rounding(self.model)) * plain.norm():
                return decoder
        except (AttributeError, RuntimeError, TypeError) as error:
            # Another version of Transformers may lay its layers out in another way.
            if is_out_of_memory(error):
                raise
        progress.say(f"{name} differs in the packed forward pass; using its slower plain one")
        return None


def _by_prefix(sequences: Sequence[list[int]], budget: int) -> Iterator[Ints]:
    """Sorted, so that those with the same start meet."""
    batch: list[int] = []
    longest = 0
    for row in in_token_order(sequences):
        if batch and (len(batch) + 1) * max(longest, len(sequences[row])) > budget:
            yield np.array(batch)
            batch, longest = [], 0
        batch.append(row)
        longest = max(longest, len(sequences[row]))
    if batch:
        yield np.array(batch)


def _by_length(sequences: Sequence[list[int]], budget: int) -> Iterator[Ints]:
    """One length a batch. Padding changes the rounding, which Pythia magnifies to 1e-3."""
    lengths = np.array([len(tokens) for tokens in sequences])
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        yield from np.array_split(alike, math.ceil(len(alike) / max(1, budget // length)))
