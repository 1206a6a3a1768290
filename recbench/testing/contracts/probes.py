"""The contract of a probe."""

from typing import get_args

import pandas as pd

from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.data.listings import FileKind, Listing
from recbench.detection.asking import blind_guesses, matches
from recbench.testing.contracts.contract import Contract

_LINES = 100
_WORDS = ("Red", "Lost", "Last", "Wild", "Sea", "City", "Day", "Hill", "Fox", "Inn")


class ProbeContract(Contract):
    checks = ("members", "blind guesses", "match")

    def members(self) -> None:
        if getattr(self.plugin, "file", None) not in get_args(FileKind):
            raise RunError(f"Its file must be one of {', '.join(get_args(FileKind))}.")
        if not isinstance(self.plugin(self.options).instruction("a data set", "ID::A"), str):
            raise RunError("Its instruction must be text.")

    def blind_guesses(self) -> None:
        """In a file of random answers, only a guesser that looks at its own line does well."""
        listing = _random_file(self.plugin.file)
        for name, guess in blind_guesses(self.plugin(self.options), listing).items():
            if (guess == listing.table["answer"]).mean() > 0.5:
                raise RunError(f"Its guesser '{name}' looks at the line that it is to guess.")

    def match(self) -> None:
        probe, listing = self.plugin(self.options), _random_file(self.plugin.file)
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
