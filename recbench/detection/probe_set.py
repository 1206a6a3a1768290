"""Some lines of a file, the words in which a model is asked for them, and their controls."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbench.backbones.language_model import Request, Role
from recbench.core.arrays import Ints
from recbench.core.digests import generator
from recbench.data.listings import Listing
from recbench.detection.options import AuditOptions, Strategy
from recbench.detection.probe import Probe

_THINK = "Think step by step about what this line holds."
_CONCLUDE = "Now give the line, and nothing else."
_FIFTHS = {"top": 0, "middle": 2, "bottom": 4}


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
        instruction = self.probe.instruction(called, listing.form)
        messages: list[tuple[Role, str]] = [("system", instruction)]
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
        messages = *first.messages, ("assistant", reasoning), ("user", f"{_CONCLUDE}\n{opening}")
        text = f"{first.text}{reasoning}\nSo the line is:\n{opening}"
        return Request(messages, text, self.options.max_tokens, "\n")

    def pairs(self, ids: Ints) -> list[tuple[str, str]]:
        """For detectors: each line's answer, after the id of the line at its place in `ids`."""
        listing, places = self.listing, zip(ids, self.positions, strict=True)
        return [(listing.opening(other), listing.written_answer(own)) for other, own in places]

    def controls(self, seed: int) -> list["ProbeSet"]:
        """Its first lines with one thing changed, to show what a model's answers rest on."""
        few = replace(self, positions=self.positions[: self.options.control_rows])
        if not len(few.positions):
            return []
        return [
            replace(few, control="invented", listing=_invented(self.listing, seed)),
            *([replace(few, control="no-name", dataset=None)] if self.dataset else []),
            replace(few, control="wrong-id", listing=_with_wrong_ids(self.listing, seed)),
        ]

    def tiers(self, events: pd.DataFrame) -> dict[str, pd.Index]:
        """Its lines in the most, the middling and the least popular fifth of the file's ids.

        Items rank by distinct raters, and users by distinct items. An id with none is in no tier.
        """
        of_items = self.probe.file == "items"
        own, other = ("item_id", "user_id") if of_items else ("user_id", "item_id")
        counts = events.groupby(own, observed=True)[other].nunique()
        places = counts.rank(method="first", ascending=False) - 1
        fifths = (places * 5 // len(places)).rename(index=str)
        ids = self.listing.table["id"].iloc[self.positions].astype(object)
        asked = pd.Series(ids.map(fifths).to_numpy(), self.positions)
        return {tier: asked.index[asked == fifth] for tier, fifth in _FIFTHS.items()}

    def _examples(self, position: int) -> range:
        if self.strategy != "few-shot":
            return range(0)
        examples = self.options.examples
        return range(position - examples - (position - examples) % self.options.chat_rows, position)


def derangement(count: int, seed: int, purpose: str) -> Ints:
    """A random order in which nothing keeps its place."""
    cycle, moved = generator(seed, purpose).permutation(count), np.empty(count, np.int64)
    moved[cycle] = np.roll(cycle, 1)
    return moved


def _invented(listing: Listing, seed: int) -> Listing:
    """A file that nobody can have seen: the same ids, with the answers dealt out anew."""
    table = listing.table
    dealt = table.iloc[derangement(len(table), seed, "invented")].reset_index(drop=True)
    return replace(listing, table=dealt.assign(id=table["id"].array))


def _with_wrong_ids(listing: Listing, seed: int) -> Listing:
    """The true answers in their true order, with each id replaced by another throughout."""
    codes, ids = pd.factorize(listing.table["id"])
    wrong = np.asarray(ids)[derangement(len(ids), seed, "wrong ids")][codes]
    return replace(listing, table=listing.table.assign(id=wrong))
