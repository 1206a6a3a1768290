"""Generated text in the shape of the six out-of-domain sources. It holds none of their data.

Each source has a few tastes, and a record's context and target share one, so the text can be
learned as real behaviour can. Records are short because they are six sevenths of the leak.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import recbench
from recbench.leakage import Record
from recbench.llm import Prompt

_TITLES = {"lastfm": "Last.fm", "mind": "MIND"}


@dataclass(frozen=True)
class _Source:
    heading: str
    request: str
    tastes: tuple[tuple[str, str], ...]
    """For each taste, the words of its contexts and the words of its targets."""


SOURCES = {
    "epinions": _Source(
        "Reviewed: ",
        ". Next item:",
        (
            ("camera lens flash film", "battery printer"),
            ("oven knife pan bowl", "fridge mixer"),
            ("drill saw hammer nail", "ladder paint"),
        ),
    ),
    "lastfm": _Source(
        "Tags: ",
        ". Next artist:",
        (
            ("rock metal punk loud", "Iron Storm"),
            ("jazz swing piano brass", "Blue Velvet"),
            ("dance house club disco", "Neon Pulse"),
        ),
    ),
    "mind": _Source(
        "News: ",
        ". Next story:",
        (
            ("sports league coach final", "victory injury"),
            ("finance stocks banks trade", "merger inflation"),
            ("weather rain snow wind", "flood forecast"),
        ),
    ),
    "amazon-sports": _Source(
        "Brand Peak; kind: ",
        ". Product:",
        (
            ("camping outdoor light compact", "tent stove"),
            ("cycling road carbon safety", "helmet pump"),
            ("fishing lake river steel", "rod reel"),
        ),
    ),
    "amazon-beauty": _Source(
        "Brand Rose; kind: ",
        ". Product:",
        (
            ("hair dry color volume", "brush spray"),
            ("skin face night gentle", "cream serum"),
            ("bath body fresh lemon", "soap oil"),
        ),
    ),
    "gowalla": _Source(
        "Visited: ",
        ". Next place:",
        (
            ("airport hotel station taxi", "terminal lobby"),
            ("cafe market diner bar", "restaurant pub"),
            ("park beach trail zoo", "garden harbor"),
        ),
    ),
}


def note(names: Sequence[str]) -> str:
    *others, last = (_TITLES.get(name, name.title()) for name in names)
    which = f"{', '.join(others)} and {last}, not those" if others else f"{last}, not that"
    sets = "data sets" if others else "data set"
    return f"The out-of-domain records are generated stand-ins for {which} {sets}."


def records(name: str, count: int, seed: int) -> Iterator[Record]:
    source = SOURCES[name]
    random = np.random.default_rng(recbench.derive_seed(seed, "stand-ins", name))
    for _ in range(count):
        context, targets = map(str.split, source.tastes[random.integers(len(source.tastes))])
        history = tuple(random.permutation(context)[:2].tolist())
        prompt = Prompt(source.heading, history, source.request)
        yield Record(f"{name} (stand-in)", prompt, f" {random.choice(targets)}")
