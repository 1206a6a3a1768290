"""The same probe set with one thing changed, to show what a model's answers rest on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from recbench.core.arrays import Ints
from recbench.core.digests import generator
from recbench.data.listings import Listing
from recbench.detection.probe_set import ProbeSet


def controls_of(probe_set: ProbeSet, seed: int) -> list[ProbeSet]:
    few = replace(probe_set, positions=probe_set.positions[: probe_set.options.control_rows])
    if not len(few.positions):
        return []
    return [
        replace(few, control="invented", listing=_invented(probe_set.listing, seed)),
        *([replace(few, control="no-name", dataset=None)] if probe_set.dataset else []),
        replace(few, control="wrong-id", listing=_with_wrong_ids(probe_set.listing, seed)),
    ]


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
