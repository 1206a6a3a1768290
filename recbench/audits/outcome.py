"""What `audit` returns, and what `--json` prints."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

FORMAT = 1
DOCUMENT, REPLIES, LEDGER = "audit.json", "replies.parquet", "ledger.parquet"

_TABLES = ("results", "tiers", "controls", "guessers", "detectors", "calibration")


@dataclass(frozen=True, repr=False)
class Audit:
    """A finished audit. Its files lie in `folder`."""

    folder: Path
    replies: pd.DataFrame
    """A row per question, with the truth, the reply and how it was judged."""
    _document: dict[str, Any]

    @property
    def flagged(self) -> bool:
        """Whether any probe beats blind guessing. False means not detected, never clean."""
        return bool(self._document["flagged"])

    @property
    def verdict(self) -> list[str]:
        return list(self._document["verdict"])

    @property
    def results(self) -> pd.DataFrame:
        """A row per probe, strategy and match."""
        return pd.DataFrame(self._document["results"])

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`results`, `tiers`, `controls`, `guessers`, `detectors` and `calibration`."""
        return {name: pd.DataFrame(self._document[name]) for name in _TABLES}

    @property
    def report(self) -> Path:
        return Path(self._document["report"])

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench audit --json` prints."""
        return deepcopy(self._document)

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict[0]}>"
