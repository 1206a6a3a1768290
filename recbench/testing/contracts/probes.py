"""The contract of a probe."""

from typing import get_args

import pandas as pd

from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.core.options import Options
from recbench.data.listings import FileKind, Listing
from recbench.detection.asking import blind_guesses, matches
from recbench.detection.probe import Probe
from recbench.testing.findings import Runner

_LINES = 100
_WORDS = ("Red", "Lost", "Last", "Wild", "Sea", "City", "Day", "Hill", "Fox", "Inn")


class ProbeContract:
    def __init__(self, plugin: type[Probe], options: Options) -> None:
        self._plugin, self._options = plugin, options

    def run(self, runner: Runner) -> None:
        checks = {"members": self._members, "blind guesses": self._blind, "match": self._match}
        runner.in_turn(checks)

    def _members(self) -> None:
        if getattr(self._plugin, "file", None) not in get_args(FileKind):
            raise RunError(f"Its file must be one of {', '.join(get_args(FileKind))}.")
        if not isinstance(self._plugin(self._options).instruction("a data set", "ID::A"), str):
            raise RunError("Its instruction must be text.")

    def _blind(self) -> None:
        """In a file of random answers, only a guesser that looks at its own line does well."""
        listing = _random_file(self._plugin.file)
        for name, guess in blind_guesses(self._plugin(self._options), listing).items():
            if (guess == listing.table["answer"]).mean() > 0.5:
                raise RunError(f"Its guesser '{name}' looks at the line that it is to guess.")

    def _match(self) -> None:
        probe, listing = self._plugin(self._options), _random_file(self._plugin.file)
        answers = [listing.answer(line) for line in range(_LINES)]
        pairs = zip(answers[1:], answers, strict=False)
        if all(matches(probe, "7::", truth, other)["fuzzy"] for truth, other in pairs):
            raise RunError("It takes every line's answer for a match of the next one's.")


def _random_file(kind: FileKind) -> Listing:
    random = generator(0, "toy file")
    numbers = random.permutation(9000)[:_LINES] + 1000
    answers = {
        "items": [f"{' '.join(random.choice(_WORDS, 2))} ({number})" for number in numbers],
        "users": [f"{random.choice(['F', 'M'])}::{number % 60}::{number}" for number in numbers],
        "interactions": list(map(str, numbers)),
    }
    table = pd.DataFrame({"id": list(map(str, range(_LINES))), "answer": answers[kind]})
    return Listing(table, "::", ("ID", "Answer"))
