"""The interaction table, and the plugin that supplies one."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from recbench.core.digests import digest
from recbench.core.errors import InputError
from recbench.core.registry import Plugin
from recbench.data.listings import FileKind, Listing, interaction_listing, item_listing
from recbench.data.order import codes, row_hashes
from recbench.data.rows import PARTS

if TYPE_CHECKING:
    from recbench.readers.formats.table import Account


class Interactions:
    """Who rated what and when.

    `events` has the columns `user_id` and `item_id`, as text. It may have `rating`, `timestamp`
    (Unix seconds), and `part` (train, valid or test) if it comes ready split. `titles` maps item
    ids to titles, and may lack some. Every output repeats the `notes`.
    """

    def __init__(
        self,
        events: pd.DataFrame,
        titles: Mapping[str, str] | None = None,
        *,
        notes: Sequence[str] = (),
    ) -> None:
        self.events = _checked(events)
        known, items = titles or {}, self.events["item_id"].cat.categories
        self.titles = {item: known[item] for item in items if _is_text(known.get(item))}
        self.notes = list(notes)
        self.is_ordered = False
        """Whether the files list each user's events in order, so that no tie in time is open."""

    @cached_property
    def fingerprint(self) -> str:
        """Depends on the interactions alone, not on their order or how they were saved."""
        return hashlib.sha256(np.sort(row_hashes(self.events)).astype("<u8").data).hexdigest()

    @cached_property
    def key(self) -> str:
        """Like the fingerprint, but covers the titles too."""
        return digest([self.fingerprint, self.titles])


class Dataset(Plugin, ABC):
    """A plugin that loads interactions."""

    kind = "dataset"
    public_name: ClassVar[str] = ""
    """What its publisher calls it, and so what a prompt does. Private data has none."""
    accounts: Sequence["Account"] = ()
    """How each file that has been read was understood."""

    @abstractmethod
    def load(self) -> Interactions:
        """All interactions, the same ones in the same order each time."""

    def lines(self, events: pd.DataFrame) -> list[str]:
        """For the raw template: the file's own line for some of the loaded `events`.

        Their index is their place among all that were loaded.
        """
        raise InputError(f"The data set {self.name} has no lines of text for the raw template.")

    def listing(self, kind: FileKind, data: Interactions) -> Listing | None:
        """For the audit: one of the files from which `data` was loaded. None if there is none."""
        if kind == "items":
            in_order = sorted(data.titles, key=lambda item: (len(item), item))
            return item_listing({item: data.titles[item] for item in in_order}, ",")
        return interaction_listing(data.events, ",") if kind == "interactions" else None


def _checked(events: pd.DataFrame) -> pd.DataFrame:
    if events.empty:
        raise InputError("The data set has no interactions.")
    table = {name: _ids(events, name) for name in ("user_id", "item_id")}
    for name in ("rating", "timestamp"):
        if name in events:
            if events[name].dtype.kind not in "iuf":
                raise InputError(f"Every {name} must be a number.")
            table[name] = events[name].to_numpy("float64", na_value=np.nan)
            if not np.isfinite(table[name]).all():
                raise InputError(f"Every {name} must be a finite number.")
    if "part" in events:
        if not events["part"].isin(PARTS).all():
            raise InputError("Every part must be train, valid or test.")
        table["part"] = pd.Categorical(events["part"], PARTS)
    return pd.DataFrame(table, copy=False)


def _ids(events: pd.DataFrame, name: str) -> pd.Categorical:
    """As sorted categories that all occur, so that codes order and count as the ids do."""
    if name not in events:
        raise InputError(f"The interactions lack the column {name}.")
    column = events[name].astype("category")
    names, places = column.cat.categories.astype(object), codes(column)
    if places.min() < 0 or names.inferred_type != "string" or "" in names[:1]:
        raise InputError(f"Every {name} must be text, so that 007 and 7 stay distinct.")
    used = names[np.bincount(places, minlength=len(names)) > 0].sort_values()
    return pd.Categorical.from_codes(places, names, validate=False).set_categories(used)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
