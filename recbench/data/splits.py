"""From interactions to training, validation and test events, with an account of the rest."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from recbench.core.arrays import Mask
from recbench.core.errors import InputError
from recbench.core.notes import NO_TIMES
from recbench.core.sorting import stable_order
from recbench.data import filters
from recbench.data.cuts import COLLM_WINDOWS, TEST, TRAIN, VALID, assign_parts, collm_bounds
from recbench.data.options import SampleOptions, SplitOptions, Ties
from recbench.data.order import chosen, codes, pair_codes, time_order
from recbench.data.rows import PARTS
from recbench.data.table import Interactions

# The default shares of validation and test rows, for the splits that take shares.
_SHARES = {
    "user-time": (0.2, 0.25),
    "global-time": (0.2, 0.1),
    "file-order": (0.0, 0.2),
    "random": (0.1, 0.2),
}
_BY_TIME = ("user-time", "global-time", "collm")
_AS_PUBLISHED = ("collm", "given")
_COLLM_LEAST_BOOK_RATINGS = 21


@dataclass(frozen=True)
class Split:
    events: pd.DataFrame
    """By user, then by time or else file order, with `part`. The index is the file order."""
    options: SplitOptions
    """With every default filled in."""
    left_out: dict[str, int]
    is_ordered: bool = False
    """Whether the data's own lists settle ties in time."""
    is_pooled: bool = False
    """Whether ready files were joined, and split anew."""

    @cached_property
    def warmth(self) -> dict[str, dict[str, int]]:
        """For each part: its rows, those whose user or item has no training row, and the rest."""
        parts = codes(self.events["part"])
        user, item = (self.is_cold(name) for name in ("user_id", "item_id"))
        kinds = {"rows": np.ones_like(user), "warm": ~(user | item), "cold": user | item}
        kinds |= {"cold_user": user, "cold_item": item}

        def counts(own: Mask) -> dict[str, int]:
            return {kind: int(np.count_nonzero(own & rows)) for kind, rows in kinds.items()}

        return {part: counts(parts == at) for at, part in enumerate(PARTS)}

    @cached_property
    def leaves_one_out(self) -> bool:
        """Ready files do so if they hold one validation and one test row of each held-out user."""
        if self.options.name != "given":
            return self.options.name == "leave-one-out"
        users, parts = codes(self.events["user_id"]), codes(self.events["part"])
        most = [np.bincount(users[parts == part]).max(initial=0) for part in (VALID, TEST)]
        return most == [1, 1]

    def with_parts_in_order(self) -> "Split":
        """Among events of one time, ready files say which came first: the training rows."""
        if self.options.name != "given" or "timestamp" not in self.events:
            return self
        events = self.events
        order = np.lexsort([codes(events["part"]), events["timestamp"], codes(events["user_id"])])
        return replace(self, events=events.iloc[order])

    def is_cold(self, column: str) -> Mask:
        ids = codes(self.events[column])
        cold = np.ones(len(self.events[column].cat.categories), bool)
        cold[ids[codes(self.events["part"]) == TRAIN]] = False
        return cold.take(ids)

    def notes(self) -> list[str]:
        notes = []
        if self.is_pooled:
            notes.append(
                f"The ready files are joined and split anew by {self.options.name}. To keep their "
                "own split, use --split given."
            )
        if self.left_out:
            reasons = "; ".join(f"{count:,} {why}" for why, count in self.left_out.items())
            notes.append(f"Rows left out before the split: {reasons}.")
        if self.options.repeats == "keep":
            pairs, held_out = pair_codes(self.events), codes(self.events["part"]) != TRAIN
            if count := int(np.isin(pairs[held_out], pairs[~held_out]).sum()):
                notes.append(
                    f"In {count:,} of the held-out rows the user and item of a training row "
                    "recur, so even the clean arm has met them."
                )
        if self.is_ordered and "timestamp" in self.events:
            why = "The data lists each user's events in order"
            return [*notes, f"{why}, so that order settles ties in time, and not split.ties."]
        return notes + (self._order_notes() if self.options.name == "leave-one-out" else [])

    def _order_notes(self) -> list[str]:
        if "timestamp" not in self.events:
            return [f"{NO_TIMES}, so each user's last row in the file is the test row."]
        times = self.events["timestamp"].to_numpy()
        tests = np.flatnonzero(codes(self.events["part"]) == TEST)
        if not (tied := np.count_nonzero(times[tests] == times[tests - 1])):
            return []
        other: Ties = "hash" if self.options.ties == "file" else "file"
        moved = np.count_nonzero(time_order(self.events, True, other)[tests] != tests)
        return [
            f"{tied:,} of {len(tests):,} test targets ({tied / len(tests):.0%}) tie in time with "
            f"the row before, so they depend on the order of ties. With split.ties={other}, "
            f"{moved:,} ({moved / len(tests):.0%}) would be another item."
        ]


def split_events(
    data: Interactions, asked: SplitOptions, sample: SampleOptions | None, dataset: str | None
) -> Split:
    events = data.events
    options = _settled(asked, events, dataset)
    if data.is_ordered:
        options = options.model_copy(update={"ties": "file"})
    if "timestamp" in events:
        order = time_order(events, True, options.ties)
    else:
        order = stable_order(codes(events["user_id"]))
    events, left_out = chosen(events, order), {}
    del order

    def keep(kept: Mask, reason: str | None) -> None:
        nonlocal events
        if not kept.any():
            raise InputError(f"The split {options.name} leaves no rows: all are {reason}.")
        if reason and not kept.all():
            left_out[reason] = int((~kept).sum())
        events = events if kept.all() else chosen(events, kept)

    if options.protocol:
        start, *_, end = collm_bounds(options)
        first, *_, after = COLLM_WINDOWS[options.protocol]
        within = events["timestamp"].between(start, end, inclusive="left").to_numpy()
        keep(within, f"outside the months from {first} until before {after}")
    if options.protocol == "amazon-book":
        everything = np.ones(len(events), bool)
        active = filters.with_at_least(events, _COLLM_LEAST_BOOK_RATINGS, everything)
        keep(active, "of users or items with at most 20 ratings that year")
    if options.titled:
        keep(events["item_id"].isin(data.titles).to_numpy(), "of items without a title")
    if options.repeats in ("first", "last"):
        once = filters.once_per_pair(events, options.repeats)
        keep(once, f"repeating a user and item, of which the {options.repeats} is kept")
    if options.core > 1:
        keep(filters.core(events, options.core), f"outside the {options.core}-core")
    if sample:
        keep(filters.dense_sample(events, sample), None)

    parts = pd.Categorical.from_codes(assign_parts(events, options), PARTS, validate=False)
    table = pd.DataFrame({**dict(events.items()), "part": parts}, events.index, copy=False)
    is_pooled = "part" in events and options.name != "given"
    return Split(table, options, left_out, data.is_ordered, is_pooled)


def _settled(asked: SplitOptions, events: pd.DataFrame, dataset: str | None) -> SplitOptions:
    name = asked.name or ("given" if "part" in events else "user-time")
    if name == "given" and "part" not in events:
        raise InputError("The split 'given' needs a --data folder with train and test files.")
    if name in _BY_TIME and "timestamp" not in events:
        raise InputError(
            f"The split {name} orders events by time, and this data has no timestamps. Use "
            "--split leave-one-out or --split file-order, which keep the file's order, or --split "
            "random; or name the column of times with dataset.columns.time."
        )
    repeats = asked.repeats or ("keep" if name in _AS_PUBLISHED else "first")
    values: dict[str, object] = {"name": name, "repeats": repeats}
    for share, default in zip(("valid", "test"), _SHARES.get(name, (None, None)), strict=True):
        given = getattr(asked, share)
        if given is not None and default is None:
            raise InputError(f"split.{share} is set, but the split {name} takes no shares.")
        values[share] = default if given is None else given
    if name == "collm":
        values["protocol"] = asked.protocol or dataset or ""
        if values["protocol"] not in COLLM_WINDOWS:
            raise InputError(
                "The split collm has the dates of two data sets. For other data, borrow one's: "
                "--set split.protocol=ml-1m, or =amazon-book."
            )
    elif asked.protocol:
        raise InputError(f"split.protocol belongs to the split collm, not to {name}.")
    return SplitOptions.parse(asked.model_dump() | values, "split")
