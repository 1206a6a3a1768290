"""One user of an evaluation, from the files in its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.core.errors import InputError
from recbench.reporting.blocks import Section
from recbench.reporting.console import to_text
from recbench.reporting.display import Displayed
from recbench.reporting.views.cases import FILLED
from recbench.reporting.views.user import user_view
from recbench.results import files
from recbench.results.evaluation import EvalResult
from recbench.results.user import UserResult, by_prompt
from recbench.store.reading import optional_table, read_table

_ARMS = ["clean", "dirty", "baseline"]
_SUGGESTED = 5
_NOT_STORED = "This run stored no histories, and only some titles. A new run stores both."
_SHUFFLED = "A leaked row stood in the leak with another row's answer."
_GROWING = "The last likes are those before the first scored row. Later rows may know later ones."
_TIED = "A listed target has the same score as other items, so chance decided its place."
_UNLINKED = f"No prompt in {files.TRANSCRIPT} is tied to this user."


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    """One user of an evaluation, as `Evaluation.inspect` returns it."""

    rows: pd.DataFrame
    """The scored rows, or under topn the targets: `item_id, title, label, exposure` and each arm's
    score. A row has leaked if its `exposure` is `seen`."""
    lists: pd.DataFrame | None
    """Under topn, each arm's titles by `rank`."""
    prompts: pd.DataFrame | None
    """The user's lines of the transcript. None if the run has none."""
    _user: UserResult
    _result: EvalResult

    @property
    def history(self) -> list[str] | None:
        """The titles of the last likes before the first scored row, oldest first.

        None for a run that stored none.
        """
        return None if self._user.history is None else list(self._user.history)

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench show --user` prints with `--json`."""
        return self._user.to_dict()

    def _view(self) -> Section:
        return user_view(self._user, self._result)

    def _source(self) -> EvalResult:
        return self._result

    def __repr__(self) -> str:
        return to_text(self._view())


def inspect_user(user: str, result: EvalResult, folder: Path) -> Inspection:
    facts, titles = read_table(folder / files.ROWS, user), _titles(folder)
    rows = read_table(result.predictions, user).assign(title=facts["title"])
    rows = rows.loc[rows["label"] == 1] if result.ranks else rows
    if rows.empty:
        raise _not_scored(user, result)
    tied = {(arm, item) for arm in ("clean", "dirty") for item in _tied(rows, arm)}
    rows = rows[["item_id", "title", "label", "exposure", *_ARMS]].reset_index(drop=True)
    names = files.HISTORIES, files.LISTS, files.TRANSCRIPT
    histories, ids, prompts = (optional_table(folder / name, user) for name in names)

    def title(item: str) -> str:
        return str(titles.get(item, f"item {item}"))

    lists, listed = None, []
    if ids is not None:
        ids = ids.set_index("rank")[_ARMS]
        lists = ids.map(title, na_action="ignore").reset_index()
        exposures = dict(zip(rows["item_id"], rows["exposure"], strict=True))
        listed = [
            {"arm": arm, "rank": rank, "item_id": item, "title": title(item)}
            | {"exposure": exposures.get(item)}
            for arm in _ARMS
            for rank, item in ids[arm].dropna().items()
        ]
    notes = {
        _NOT_STORED: histories is None,
        _GROWING: histories is not None and _may_grow(result),
        _TIED: any((each["arm"], each["item_id"]) in tied for each in listed),
        FILLED: result.is_outside and result.ranks,
        _SHUFFLED: result.leak == "shuffled" and (rows["exposure"] == "seen").any(),
        _UNLINKED: prompts is not None and prompts.empty,
    }
    document = {
        "user_id": user,
        "history": None if histories is None else list(histories["history_titles"].iloc[0]),
        "train_rows": facts["user_train_rows"].iloc[0],
        "rows": _finite(rows).to_dict("records"),
        "lists": listed,
        "prompts": [] if prompts is None else by_prompt(prompts),
        "notes": [note for note, applies in notes.items() if applies],
    }
    return Inspection(rows, lists, prompts, UserResult.model_validate(document), result)


def _may_grow(result: EvalResult) -> bool:
    """Under some splits, training rows lie between scored ones. A list has only one history."""
    is_interleaved = result.settings.split.name in ("random", "file-order", "given")
    return (result.settings.history.mode == "rolling" or is_interleaved) and not result.ranks


def _tied(rows: pd.DataFrame, arm: str) -> list[str]:
    return list(rows.loc[rows[ties] > 0, "item_id"]) if (ties := f"{arm}_tied") in rows else []


def _finite(rows: pd.DataFrame) -> pd.DataFrame:
    """JSON holds neither NaN nor infinity."""
    scores = rows[_ARMS].astype(object).where(rows[_ARMS].abs() < float("inf"), None)
    return rows.assign(**scores)


def _titles(folder: Path) -> dict[str, str]:
    """Of the items that a list may hold. Earlier runs have only those of their scored rows."""
    if not (folder / files.LISTS).is_file():
        return {}
    stored = filter(Path.is_file, (folder / files.CATALOGUE, folder / files.ROWS))
    table = next(table for table in map(read_table, stored) if "title" in table)
    return dict(zip(table["item_id"], table["title"], strict=True))


def _not_scored(user: str, result: EvalResult) -> InputError:
    table = read_table(result.predictions)
    table = table.loc[table["label"] == 1] if result.ranks else table
    leaked = table.loc[table["exposure"] == "seen"]
    some = ", ".join((table if leaked.empty else leaked)["user_id"].unique()[:_SUGGESTED])
    what = "target" if result.ranks else "scored row"
    having = "one" if leaked.empty else "a leaked one"
    return InputError(f"User '{user}' has no {what} in this run. Some who have {having}: {some}.")
