"""Putting rows' questions, with their vectors, to a network."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model, save_model

from recbench.backbones.encoding import Encoder
from recbench.backbones.forward.network import Network
from recbench.core import progress
from recbench.core.arrays import Floats, Ints
from recbench.core.errors import RunError
from recbench.llm.job import PromptBatch, Shape
from recbench.training.memory import CURES, is_out_of_memory, release
from recbench.training.processes import ProcessInfo
from recbench.training.randomness import seeded

_WEIGHTS = "vectors.safetensors"


class VectorSource(torch.nn.Module):
    """From a row's inputs to its vectors. All start as the mean token, and so say nothing."""

    def __init__(self, shape: Shape, network: Network, seed: int) -> None:
        super().__init__()
        start = network.mean_embedding()
        self.start = torch.nn.Parameter(start)
        with seeded(seed):
            self.own = (
                _table(shape, len(start)) if shape.kind == "table" else _map(shape, len(start))
            )
        self.to(start.device)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        vectors: torch.Tensor = self.start + self.own(inputs)
        return vectors

    def save(self, folder: Path) -> None:
        save_model(self, str(folder / _WEIGHTS))

    def load(self, folder: Path) -> None:
        load_model(self, folder / _WEIGHTS, strict=True)


def _table(shape: Shape, width: int) -> torch.nn.Module:
    table = torch.nn.Embedding(shape.size, width)
    torch.nn.init.zeros_(table.weight)
    return table


def _map(shape: Shape, width: int) -> torch.nn.Module:
    last = torch.nn.Linear(shape.hidden, width)
    for weight in last.parameters():
        torch.nn.init.zeros_(weight)
    return torch.nn.Sequential(torch.nn.Linear(shape.size, shape.hidden), torch.nn.ReLU(), last)


class YesNoScorer:
    """The logits of Yes and No for some rows."""

    def __init__(
        self, batch: PromptBatch, encoder: Encoder, network: Network, source: VectorSource | None
    ) -> None:
        self.questions = encoder.questions(batch.prompts)
        self._inputs, self._network, self._source = batch.inputs, network, source
        self.fitting_tokens = 0
        """The tokens in a batch after memory has run out, or 0 if it never has."""

    @property
    def truncated(self) -> int:
        return sum(question.dropped > 0 for question in self.questions)

    def logits(self, rows: Ints | Sequence[int]) -> torch.Tensor:
        questions = [self.questions[row] for row in rows]
        return self._network.answer_logits(questions, self.vectors(rows))

    def read(
        self,
        advance: Callable[[int], None] = lambda count: None,
        process: ProcessInfo | None = None,
    ) -> Floats:
        """With a `process`, each process reads a stretch of the rows, and all get all."""
        rows = np.arange(len(self.questions))
        if process is None or process.size == 1:
            return self._read_fitting(rows, advance)
        own = np.array_split(rows, process.size)[process.rank]
        logits = self._read_fitting(own, lambda count: advance(count * process.size))
        parts: list[Any] = [None] * process.size
        torch.distributed.all_gather_object(parts, (logits, self.fitting_tokens))
        self._shrink_to(min(filter(None, (tokens for _, tokens in parts)), default=0))
        return np.concatenate([logits for logits, _ in parts])

    def _read_fitting(self, rows: Ints, advance: Callable[[int], None]) -> Floats:
        questions, done, shown = [self.questions[row] for row in rows], 0, 0

        def advance_once(count: int) -> None:
            nonlocal done, shown
            if (done := done + count) > shown:
                advance(done - shown)
                shown = done

        while questions:
            try:
                return self._network.read_answers(
                    questions, advance_once, lambda some: self.vectors(rows[some])
                )
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if self._network.token_budget <= min(len(each.tokens) for each in questions):
                    raise RunError(f"Memory ran out in scoring a single row. {CURES}") from None
            done = 0
            release()
            self._shrink_to(self._network.token_budget // 2)
        return np.empty((0, 2))

    def _shrink_to(self, tokens: int) -> None:
        if tokens != self.fitting_tokens:
            self._network.token_budget = self.fitting_tokens = tokens
            progress.say(f"scoring, out of memory; going on with {tokens:,} tokens in a batch")

    def vectors(self, rows: Ints | Sequence[int]) -> torch.Tensor | None:
        if self._source is None or self._inputs is None:
            return None
        inputs = torch.tensor(self._inputs[rows], device=self._source.start.device)
        vectors: torch.Tensor = self._source(inputs)
        return vectors
