"""Generated text in the shape of the six out-of-domain sources. It holds none of their data.

Each source has a few tastes, and a record's context and target share one, so the text can be
learned as real behaviour can. Records are short because they are six sevenths of the leak.
"""

from collections.abc import Iterator, Sequence

import numpy as np

import recbench
from recbench.leakage import Record
from recbench.llm import Prompt

_TITLES = {"lastfm": "Last.fm", "mind": "MIND"}

# What stands before and after the context of each source's records.
_WORDING = {
    "epinions": ("Reviewed: ", ". Next item:"),
    "lastfm": ("Tags: ", ". Next artist:"),
    "mind": ("News: ", ". Next story:"),
    "amazon-sports": ("Brand Peak; kind: ", ". Product:"),
    "amazon-beauty": ("Brand Rose; kind: ", ". Product:"),
    "gowalla": ("Visited: ", ". Next place:"),
}
# Each taste's source, the words of its contexts, and the words of its targets.
_TASTES = (
    ("epinions", "camera lens flash film", "battery printer"),
    ("epinions", "oven knife pan bowl", "fridge mixer"),
    ("epinions", "drill saw hammer nail", "ladder paint"),
    ("lastfm", "rock metal punk loud", "Iron Storm"),
    ("lastfm", "jazz swing piano brass", "Blue Velvet"),
    ("lastfm", "dance house club disco", "Neon Pulse"),
    ("mind", "sports league coach final", "victory injury"),
    ("mind", "finance stocks banks trade", "merger inflation"),
    ("mind", "weather rain snow wind", "flood forecast"),
    ("amazon-sports", "camping outdoor light compact", "tent stove"),
    ("amazon-sports", "cycling road carbon safety", "helmet pump"),
    ("amazon-sports", "fishing lake river steel", "rod reel"),
    ("amazon-beauty", "hair dry color volume", "brush spray"),
    ("amazon-beauty", "skin face night gentle", "cream serum"),
    ("amazon-beauty", "bath body fresh lemon", "soap oil"),
    ("gowalla", "airport hotel station taxi", "terminal lobby"),
    ("gowalla", "cafe market diner bar", "restaurant pub"),
    ("gowalla", "park beach trail zoo", "garden harbor"),
)


def note(names: Sequence[str]) -> str:
    *others, last = (_TITLES.get(name, name.title()) for name in names)
    which = f"{', '.join(others)} and {last}, not those" if others else f"{last}, not that"
    sets = "data sets" if others else "data set"
    return f"The out-of-domain records are generated stand-ins for {which} {sets}."


def records(name: str, count: int, seed: int) -> Iterator[Record]:
    heading, request = _WORDING[name]
    tastes = [words for source, *words in _TASTES if source == name]
    random = np.random.default_rng(recbench.derive_seed(seed, "stand-ins", name))
    for _ in range(count):
        context, targets = map(str.split, tastes[random.integers(len(tastes))])
        history = tuple(random.permutation(context)[:2].tolist())
        prompt = Prompt(heading, history, request)
        yield Record(f"{name} (stand-in)", prompt, f" {random.choice(targets)}")
