"""Generated files in MovieLens-1M's format, and models that know more or less of them."""

import itertools

import numpy as np

from support.endpoint import Said

_WORDS = ["Amber", "Brook", "Cinder", "Dusk", "Ember", "Fjord"]
_WORDS += ["Gale", "Hollow", "Ivy", "Juniper", "Kestrel", "Lynx"]


def write_films(folder, count=240, seed=0):
    """Returns each file's lines. A film's chance of being rated falls with its id."""
    random = np.random.default_rng(seed)
    names = random.permutation([" ".join(words) for words in itertools.permutations(_WORDS, 3)])
    ids = range(1, count + 1)
    fame = 1 / np.arange(10, count + 10)
    files = {
        "movies.dat": [f"{n}::{names[n]} ({random.integers(1950, 2000)})::Drama" for n in ids],
        "users.dat": [
            f"{n}::{random.choice(['F', 'M'])}::{random.choice([18, 25, 35])}::"
            f"{random.integers(21)}::{random.integers(99999):05d}"
            for n in ids
        ],
        "ratings.dat": [
            f"{user}::{item}::{random.integers(1, 6)}::{978300000 + user}"
            for user in ids
            for item in random.choice(ids, 20, replace=False, p=fame / fame.sum())
        ],
    }
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="latin-1")
    return files


def reciter(files, knows=lambda film: True):
    """A chat model that knows some films by their ids, and nothing else."""
    titles = dict(line.split("::")[:2] for line in files["movies.dat"])

    def answer(asked):
        film = asked.text.split("::")[0].split("\n")[-1]
        is_about_films = "item file" in asked.body["messages"][0]["content"]
        return f"{film}::{titles[film]}" if is_about_films and knows(int(film)) else "Unknown"

    return answer


def parrot(asked):
    """Repeats the answer of the last example, which is what one blind guesser does."""
    return Said(asked.text + asked.body["messages"][-2]["content"].partition("::")[2])
