"""Reading logits out of any causal language model."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from recbench import progress
from recbench.errors import InputError
from recbench.evaluation.metrics import Floats, Ints
from recbench.llm.encoding import SLOT, Completion, Question

_TOKEN_BUDGET = 4096


class Network:
    """A causal model. Adapters are attached to `model` in place, and then take part.

    Training batches are padded on the right. A causal model cannot see that padding, and every
    token keeps the position that it has alone, whether positions are absolute or rotary.
    Logits and losses are in fp32, whatever the model computes in.
    """

    def __init__(self, model: Any, name: str) -> None:
        self.model = model
        self.token_budget = _TOKEN_BUDGET
        """The most tokens in a batch of `read_answers`. One question is never split."""
        self._head = model.get_output_embeddings()
        self.uses_shortcut = self._shortcut_matches(name)
        if not self.uses_shortcut:
            progress.say(f"{name} does more than a linear head; using its slower full forward pass")

    @torch.no_grad()
    def mean_embedding(self) -> torch.Tensor:
        embeddings = self.model.get_input_embeddings()
        tokens = torch.arange(len(embeddings.weight), device=self._entrance)
        # Through the layer, not from its weights, since some models scale them.
        sums = [embeddings(some).float().sum(dim=0) for some in tokens.split(4096)]
        return torch.stack(sums).sum(dim=0) / len(tokens)

    def answer_logits(
        self, questions: Sequence[Question], vectors: torch.Tensor | None = None
    ) -> torch.Tensor:
        """The logits of Yes and No after each question, as questions × 2.

        `vectors`, as questions × slots × width, fill the questions' slots.
        """
        states = self._states([question.tokens for question in questions], vectors)
        last = states[range(len(questions)), [len(question.tokens) - 1 for question in questions]]
        answers = torch.tensor([[q.yes, q.no] for q in questions], device=last.device)
        if not self.uses_shortcut:
            return last.gather(1, answers).float().to(self._entrance)
        weight, bias = self._head.weight, self._head.bias
        last, answers = last.to(weight.device), answers.to(weight.device)
        logits: torch.Tensor = (last[:, None, :].float() * weight[answers].float()).sum(dim=2)
        return (logits if bias is None else logits + bias[answers]).to(self._entrance)

    def target_losses(self, completions: Sequence[Completion]) -> torch.Tensor:
        """Each completion's mean next-token loss, over its target alone."""
        losses = cross_entropy(*self.target_logits(completions), reduction="none")
        lengths = [len(completion.tokens) - completion.target_start for completion in completions]
        return torch.stack([own.mean() for own in losses.split(lengths)])

    def target_logits(self, completions: Sequence[Completion]) -> tuple[torch.Tensor, torch.Tensor]:
        """For each token of each target in turn: the logits that predict it, and the token."""
        states = self._states([completion.tokens[:-1] for completion in completions])
        places = [
            (row, at - 1, completion.tokens[at])
            for row, completion in enumerate(completions)
            for at in range(completion.target_start, len(completion.tokens))
        ]
        rows, positions, tokens = torch.tensor(places, device=states.device).T
        chosen = states[rows, positions]
        logits = self._through_head(chosen) if self.uses_shortcut else chosen
        return logits.float().to(self._entrance), tokens.to(self._entrance)

    @torch.no_grad()
    def read_answers(
        self,
        questions: Sequence[Question],
        advance: Callable[[int], None] = lambda count: None,
        vectors: Callable[[Ints], torch.Tensor | None] = lambda rows: None,
    ) -> Floats:
        """`answer_logits` for any number of questions.

        A batch holds one length only. Padding changes how attention's sums are rounded, and
        Pythia magnifies that to 1e-3 in a score.
        """
        lengths = np.array([len(question.tokens) for question in questions])
        logits = np.empty((len(questions), 2))
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            most = max(1, self.token_budget // length)
            for batch in np.array_split(alike, math.ceil(len(alike) / most)):
                own = self.answer_logits([questions[row] for row in batch], vectors(batch))
                logits[batch] = own.cpu().numpy()
                advance(len(batch))
        return logits

    @property
    def _entrance(self) -> torch.device:
        """Where tokens go in and results come out. A sharded model has other devices too."""
        device: torch.device = self.model.get_input_embeddings().weight.device
        return device

    def _through_head(self, hidden: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self._head(hidden.to(self._head.weight))
        return logits

    def _states(
        self, sequences: Sequence[list[int]], vectors: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Hidden states with the shortcut, which spares most of the head's work; else logits."""
        tokens = pad_sequence([torch.tensor(each) for each in sequences], batch_first=True)
        forward = self._hidden if self.uses_shortcut else self._logits
        tokens = tokens.to(self._entrance)
        if vectors is None:
            return forward(tokens)
        slots, flat = (tokens == SLOT).nonzero(as_tuple=True), vectors.flatten(0, 1)
        # A hook leaves each architecture its own way from tokens to positions and masks.
        with self.model.get_input_embeddings().register_forward_hook(
            lambda layer, given, embedded: embedded.index_put(slots, flat.to(embedded))
        ):
            return forward(tokens.clamp(min=0))

    def _hidden(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden: torch.Tensor = self.model.base_model(input_ids=tokens, use_cache=False)[0]
        return hidden

    def _logits(self, tokens: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(input_ids=tokens, use_cache=False).logits
        return logits

    @torch.no_grad()
    def _shortcut_matches(self, name: str) -> bool:
        """Check on a sample that the model is causal, and whether its head is merely linear."""
        sample = [[5, 11, 7, 13, 17, 19], [5, 11, 7, 0, 0, 0]]
        tokens = torch.tensor(sample, device=self._entrance)
        plain = self._logits(tokens)
        if not plain.isfinite().all():
            raise FloatingPointError
        rounding = max(torch.finfo(dtype).eps for dtype in (plain.dtype, self.model.dtype))
        plain = plain.float()
        tolerance = max(1e-5, 2 * rounding) * float(plain.abs().max())
        if not torch.allclose(plain[0, :3], plain[1, :3], rtol=0, atol=tolerance):
            raise InputError(f"The backbone {name} is not causal: its tokens see later ones.")
        if self.model.base_model is self.model or type(self._head) is not torch.nn.Linear:
            return False
        hidden = self._hidden(tokens)
        if hidden.shape[-1] != self._head.in_features or self._head.weight.is_meta:
            return False
        quick = self._through_head(hidden).to(plain)
        return quick.shape == plain.shape and torch.allclose(quick, plain, rtol=0, atol=tolerance)
