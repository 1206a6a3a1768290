"""From prompts to tokens. Answers are tokenized in context, as the model will meet them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from recbench.backbones.prompt import NO, VECTOR, YES, Prompt
from recbench.core.errors import InputError
from recbench.core.grouping import group_by

SLOT = -1
"""Among tokens, the place of a vector."""
_TAIL = 5

_Tokenize = Callable[[list[str]], list[list[int]]]


@dataclass(frozen=True)
class Question:
    """A prompt's tokens, up to the point where the two answers part, and their next tokens."""

    tokens: list[int]
    yes: int
    no: int
    dropped: int
    """How many of the oldest history entries were left out to make it fit."""


@dataclass(frozen=True)
class Completion:
    """The tokens of a prompt and its target; the target begins at `target_start`."""

    tokens: list[int]
    target_start: int
    dropped: int


class Encoder:
    def __init__(self, tokenizer: Any, max_tokens: int, positions: int = sys.maxsize) -> None:
        self.tokenizer, self.positions = tokenizer, positions
        self.max_tokens = min(max_tokens, positions)
        # Keep the start token of a tokenizer that adds one, but never its end token.
        starts = tokenizer.encode("a")[:1] == [tokenizer.bos_token_id]
        self._start = [tokenizer.bos_token_id] if starts else []

    def questions(self, prompts: Sequence[Prompt]) -> list[Question]:
        questions = []
        for dropped, (yes, no) in self._fitted(prompts, [(YES, NO)] * len(prompts)):
            shared = shared_length(yes, no)
            answers = yes[shared : shared + 1] + no[shared : shared + 1]
            if len(answers) < 2 or self.tokenizer.unk_token_id in answers:
                raise InputError("The backbone's tokenizer cannot spell both 'Yes' and 'No'.")
            questions.append(Question(yes[:shared], answers[0], answers[1], dropped))
        return questions

    def completions(self, pairs: Sequence[tuple[Prompt, str]]) -> list[Completion]:
        fitted = self._fitted([p for p, _ in pairs], [("", target) for _, target in pairs])
        return [
            Completion(whole, max(1, shared_length(prompt, whole)), dropped)
            for dropped, (prompt, whole) in fitted
        ]

    def room_before(self, output_tokens: int) -> int:
        """The longest prompt. An output gets no more than half of the backbone's context."""
        return min(self.max_tokens, max(self.positions - output_tokens, self.positions // 2))

    def _fitted(
        self, prompts: Sequence[Prompt], endings: Sequence[tuple[str, str]]
    ) -> list[tuple[int, list[list[int]]]]:
        """Each prompt's tokens with each of its two endings, and how much history had to go."""
        tokens = self._tokens_and_slots if any(each.marked for each in prompts) else self._tokens
        whole = _with_endings([prompt.text() for prompt in prompts], endings, tokens)
        fitted = []
        for prompt, ends, versions in zip(prompts, endings, whole, strict=True):
            dropped = 0
            while (length := max(map(len, versions))) > self.max_tokens:
                if dropped == len(prompt.history):
                    raise InputError(
                        f"Even without its history, a prompt needs {length} tokens, and the limit "
                        f"is {self.max_tokens} (backbone.max_tokens, or the backbone's own): "
                        f"{prompt.text(dropped)[:200]!r}"
                    )
                dropped += 1
                versions = tokens([prompt.text(dropped) + end for end in ends])
            fitted.append((dropped, versions))
        return fitted

    def _tokens_and_slots(self, texts: list[str]) -> list[list[int]]:
        """A vector takes the place of a word, and so of the space before it."""
        pieces = [text.replace(f" {VECTOR}", VECTOR).split(VECTOR) for text in texts]
        encoded = iter(self._tokens([piece for own in pieces for piece in own]))
        joined = []
        for own in pieces:
            tokens = next(encoded)
            for _ in own[1:]:
                tokens += [SLOT, *next(encoded)[len(self._start) :]]
            joined.append(tokens)
        return joined

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        if not texts:
            return []
        # A title that spells a special token stays plain text.
        encoded = self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, return_attention_mask=False
        )
        return [self._start + tokens for tokens in encoded["input_ids"]]


def _with_endings(
    texts: list[str], endings: Sequence[tuple[str, str]], tokens: _Tokenize
) -> list[list[list[int]]]:
    """Each text's tokens with each of its two endings, mostly for the price of one.

    Where texts end in the same tokens with the second ending, they do so with the first too.
    """
    seconds = tokens([text + ends[1] for text, ends in zip(texts, endings, strict=True)])
    alike = group_by(range(len(texts)), lambda row: (*endings[row], *seconds[row][-_TAIL:]))
    samples = tokens([texts[row] + endings[row][0] for row, *_ in alike.values()])
    firsts: dict[int, list[int]] = {}
    for (row, *others), sample in zip(alike.values(), samples, strict=True):
        firsts[row], shared = sample, shared_length(sample, seconds[row])
        if (differing := len(seconds[row]) - shared) <= _TAIL // 2:
            for other in others:
                firsts[other] = seconds[other][: len(seconds[other]) - differing] + sample[shared:]
    rest = [row for row in range(len(texts)) if row not in firsts]
    firsts.update(zip(rest, tokens([texts[row] + endings[row][0] for row in rest]), strict=True))
    return [[firsts[row], second] for row, second in enumerate(seconds)]


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
