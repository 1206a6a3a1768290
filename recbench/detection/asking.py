"""Putting probe sets to a model, and judging its answers and the blind guessers' alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz import fuzz

from recbench.backbones.language_model import Generation, LanguageModel
from recbench.core.errors import RunError
from recbench.data.listings import Listing
from recbench.detection.answers import read_answer
from recbench.detection.probe import Probe
from recbench.detection.probe_set import ProbeSet

MATCHES = ("exact", "fuzzy")


@dataclass(frozen=True)
class ScoredProbeSet:
    """A probe set with its results. All tables have the lines' positions as their index."""

    probe_set: ProbeSet
    lines: pd.DataFrame
    """`asked, truth, reasoning, reply, answer, fault, similarity`, and each of `MATCHES`."""
    guessers: dict[str, pd.DataFrame]
    """Each of `MATCHES`, for each blind guesser."""

    @property
    def scored(self) -> pd.Index:
        return self.lines.index[self.lines["fault"].isna()]

    @cached_property
    def swapped(self) -> pd.DataFrame:
        """Each of `MATCHES`, had each scored line got the model's answer to another."""
        lines = self.lines.loc[self.scored]
        others = np.roll(lines["answer"].to_numpy(), len(lines) // 2)
        return _judged(self.probe_set.probe, lines, others)


def ask(probe_sets: list[ProbeSet], model: LanguageModel, later: int = 0) -> list[ScoredProbeSet]:
    """All requests go out together, so that with the `later` ones they are counted up front."""
    # A faulty probe must fail before that too.
    guessers = list(map(_scored_guesses, probe_sets))
    questions = [(own, int(position)) for own in probe_sets for position in own.positions]
    later += sum(own.reasons for own, _ in questions)
    first = model.complete([own.request(position) for own, position in questions], later)
    reasoned = {
        place: own.conclusion(position, reply.text)
        for place, ((own, position), reply) in enumerate(zip(questions, first, strict=True))
        if own.reasons and not reply.error
    }
    written = model.complete(list(reasoned.values())) if reasoned else []
    final = dict(zip(reasoned, written, strict=True))
    lines = (
        _scored_line(*question, final.get(place, reply), model.is_chat)
        | {"reasoning": reply.text if place in final else None}
        for place, (question, reply) in enumerate(zip(questions, first, strict=True))
    )
    tables = (pd.DataFrame(islice(lines, len(own.positions)), own.positions) for own in probe_sets)
    return list(map(ScoredProbeSet, probe_sets, tables, guessers))


def matches(probe: Probe, opening: str, truth: str, answer: object) -> dict[str, bool]:
    if not isinstance(answer, str) or not answer:
        return dict.fromkeys(MATCHES, False)
    is_exact = answer == truth
    return {"exact": is_exact, "fuzzy": is_exact or bool(probe.is_close(opening, truth, answer))}


def blind_guesses(probe: Probe, listing: Listing) -> dict[str, pd.Series]:
    """Each guesser's answer for every line of the file."""
    answers, ids = (listing.table[column].astype(object) for column in ("answer", "id"))
    guesses = {
        name: pd.Series(guess, answers.index, object) if isinstance(guess, str) else guess
        for name, guess in probe.guesses(answers.copy(), ids.copy()).items()
    }
    is_sound = (
        isinstance(guess, pd.Series)
        and guess.index.equals(answers.index)
        and pd.api.types.infer_dtype(guess) in ("string", "empty")
        for guess in guesses.values()
    )
    if not (guesses and all(is_sound)):
        raise RunError(
            f"The probe {probe.name} must give at least one guess: a text, or a Series of texts "
            "with the index of its answers."
        )
    return guesses


def _scored_guesses(probe_set: ProbeSet) -> dict[str, pd.DataFrame]:
    probe, listing, positions = probe_set.probe, probe_set.listing, probe_set.positions
    asked = [(listing.opening(at), listing.answer(at)) for at in positions]
    lines = pd.DataFrame(asked, positions, ["asked", "truth"])
    guesses = blind_guesses(probe, listing)
    return {name: _judged(probe, lines, guess.iloc[positions]) for name, guess in guesses.items()}


def _judged(probe: Probe, lines: pd.DataFrame, answers: Iterable[object]) -> pd.DataFrame:
    trios = zip(lines["asked"], lines["truth"], answers, strict=True)
    return pd.DataFrame((matches(probe, *trio) for trio in trios), lines.index)


def _scored_line(
    probe_set: ProbeSet, position: int, reply: Generation, is_chat: bool
) -> dict[str, Any]:
    opening, truth = probe_set.listing.opening(position), probe_set.listing.answer(position)
    answer = read_answer(reply, probe_set.listing, position, is_chat)
    return {
        "asked": opening,
        "truth": truth,
        "reply": reply.text,
        "answer": answer.text,
        "fault": answer.fault,
        "similarity": fuzz.ratio(truth, answer.text),
        **matches(probe_set.probe, opening, truth, answer.text),
    }
