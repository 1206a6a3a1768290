"""The most, the middling and the least popular fifth of a file's ids."""

import pandas as pd

from recbench.detection.probe_set import ProbeSet

_FIFTHS = {"top": 0, "middle": 2, "bottom": 4}


def tiers_of(probe_set: ProbeSet, events: pd.DataFrame) -> dict[str, pd.Index]:
    """The asked lines of each tier. Items rank by distinct raters, and users by distinct items.

    An id with no interaction is in no tier.
    """
    of_items = probe_set.probe.file == "items"
    own, other = ("item_id", "user_id") if of_items else ("user_id", "item_id")
    counts = events.groupby(own, observed=True)[other].nunique()
    places = counts.rank(method="first", ascending=False) - 1
    fifths = (places * 5 // len(places)).rename(index=str)
    ids = probe_set.listing.table["id"].iloc[probe_set.positions].astype(object)
    asked = pd.Series(ids.map(fifths).to_numpy(), probe_set.positions)
    return {tier: asked.index[asked == fifth] for tier, fifth in _FIFTHS.items()}
