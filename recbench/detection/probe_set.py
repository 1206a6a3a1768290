"""Some lines of a file, and the words in which a model is asked for them."""

from dataclasses import dataclass, replace

import numpy as np

from recbench.backbones.language_model import Request, Role
from recbench.core.arrays import Ints
from recbench.core.digests import generator
from recbench.data.listings import Listing
from recbench.detection.options import AuditOptions, Strategy
from recbench.detection.probe import Probe

_THINK = "Think step by step about what this line holds."
_CONCLUDE = "Now give the line, and nothing else."


def sample_lines(count: int, options: AuditOptions, seed: int, purpose: str) -> Ints:
    """Positions in random order, each equally likely. The file's first lines are only examples.

    They are spaced so that no line is both scored and shown, unless the file is too short for that.
    """
    random, step = generator(seed, "lines", purpose), options.examples + 1
    shuffled = options.examples + random.permutation(max(0, count - options.examples))
    is_apart = shuffled % step == random.integers(step)
    ordered = np.concatenate([shuffled[is_apart], shuffled[~is_apart]])
    return ordered if options.rows == "all" else ordered[: options.rows]


@dataclass(frozen=True)
class ProbeSet:
    probe: Probe
    listing: Listing
    positions: Ints
    strategy: Strategy
    dataset: str | None
    """Its name in the prompts."""
    options: AuditOptions
    control: str | None = None

    @property
    def reasons(self) -> bool:
        return self.strategy == "chain-of-thought"

    def request(self, position: int) -> Request:
        """For the line; under chain-of-thought, for the reasoning that leads to it."""
        listing, opening = self.listing, self.listing.opening(position)
        called = f"the {self.dataset} data set" if self.dataset else "a data set"
        messages: list[tuple[Role, str]] = [
            ("system", self.probe.instruction(called, listing.form))
        ]
        text = f"{self.dataset} {listing.file_name}".strip() + "\n" if self.dataset else ""
        for shown in self._examples(position):
            messages.append(("user", listing.opening(shown)))
            messages.append(("assistant", listing.line(shown, whole=False)))
            text += listing.line(shown) + "\n"
        if not self.reasons:
            messages.append(("user", opening))
            return Request(tuple(messages), text + opening, self.options.max_tokens, "\n")
        messages.append(("user", f"{opening}\n{_THINK}"))
        text += f'Which line starts with "{opening}"? {_THINK}\n'
        return Request(tuple(messages), text, self.options.reasoning_tokens)

    def conclusion(self, position: int, reasoning: str) -> Request:
        """A second request, so that reasoning that runs long cannot cut off the answer."""
        first, opening = self.request(position), self.listing.opening(position)
        return replace(
            first,
            messages=(
                *first.messages,
                ("assistant", reasoning),
                ("user", f"{_CONCLUDE}\n{opening}"),
            ),
            text=f"{first.text}{reasoning}\nSo the line is:\n{opening}",
            max_tokens=self.options.max_tokens,
            stop="\n",
        )

    def _examples(self, position: int) -> range:
        if self.strategy != "few-shot":
            return range(0)
        examples = self.options.examples
        return range(position - examples - (position - examples) % self.options.chat_rows, position)
