"""Putting rows' questions, with their vectors, to a network."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_model, save_model

from recbench.evaluation.metrics import Floats, Ints
from recbench.llm.encoding import Encoder
from recbench.llm.network import Network
from recbench.llm.vectors import Filled, Shape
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


class Reader:
    """The logits of Yes and No for some rows."""

    def __init__(
        self, filled: Filled, encoder: Encoder, network: Network, source: VectorSource | None
    ) -> None:
        self.questions = encoder.questions(filled.prompts)
        self._inputs, self._network, self._source = filled.inputs, network, source

    @property
    def truncated(self) -> int:
        return sum(question.dropped > 0 for question in self.questions)

    def logits(self, rows: Ints | Sequence[int]) -> torch.Tensor:
        questions = [self.questions[row] for row in rows]
        return self._network.answer_logits(questions, self._vectors(rows))

    def read(self, advance: Callable[[int], None] = lambda count: None) -> Floats:
        return self._network.read_answers(self.questions, advance, self._vectors)

    def _vectors(self, rows: Ints | Sequence[int]) -> torch.Tensor | None:
        if self._source is None or self._inputs is None:
            return None
        inputs = torch.tensor(self._inputs[rows], device=self._source.start.device)
        vectors: torch.Tensor = self._source(inputs)
        return vectors
