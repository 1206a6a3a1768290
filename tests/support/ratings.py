"""Generated ratings in RecBole's atomic format."""

import numpy as np
import pandas as pd

from recbench.data import Interactions
from recbench.data.splits import split_events
from recbench.experiment.labelling import prepare_rows
from recbench.settings import resolve_settings

ADJECTIVES = ["Red", "Blue", "Lost", "Last", "Cold", "Wild"]
NOUNS = ["River", "City", "Night", "Garden", "Storm"]
TITLES = {str(n): f"{ADJECTIVES[n % 6]} {NOUNS[n // 6]}" for n in range(30)}


def generate(users=24, per_user=20, seed=0):
    """Even items are mostly liked and odd ones mostly not; titles say nothing about it."""
    random = np.random.default_rng(seed)
    rows = [
        (f"u{user}", str(item), 5 if random.random() < (0.15, 0.85)[item % 2 == 0] else 2, time)
        for user in range(users)
        for time, item in enumerate(random.permutation(len(TITLES))[:per_user].tolist())
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"])


def write_ratings(folder, events=None, titles=TITLES):
    folder.mkdir(exist_ok=True)
    events = generate() if events is None else events
    lines = ["user_id:token\titem_id:token\trating:float\ttimestamp:float"]
    lines += ["\t".join(map(str, row)) for row in events.itertuples(index=False)]
    (folder / "ml-100k.inter").write_text("\n".join(lines) + "\n", encoding="utf-8")
    lines = ["item_id:token\tmovie_title:token_seq", *map("\t".join, titles.items())]
    (folder / "ml-100k.item").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def rows_of(events=None, options=None):
    settings = resolve_settings(None, {}, {"sample": None, **(options or {})})
    return prepare(Interactions(generate() if events is None else events, TITLES), settings)


def prepare(data, settings):
    split = split_events(data, settings.split, settings.sample, None)
    return prepare_rows(split, data.titles, settings)
