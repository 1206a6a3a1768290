"""What the results of the API share."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import pandas as pd

from recbench.reporting.display import Plotted
from recbench.reporting.methods.api import methods
from recbench.results.base import Document

Verdict = TypeVar("Verdict", str, list[str])


@dataclass(frozen=True, repr=False)
class Outcome(Plotted, Generic[Verdict]):
    """What a function of the API returns: a thin wrapper of a document."""

    _result: Any

    @property
    def results(self) -> pd.DataFrame:
        """A row for each entry of `results` in the JSON document, with its keys as columns.

        An interval such as `ci` also has its ends as numbers, in `ci_low` and `ci_high`.
        """
        return self._result.table("results")

    @property
    def verdict(self) -> Verdict:
        """What the figures show, in words."""
        return cast(Verdict, copy(self._result.verdict))

    def to_dict(self) -> dict[str, Any]:
        """The document that the command prints with `--json`."""
        return dict(self._result.to_dict())

    def _source(self) -> Document:
        return cast(Document, self._result)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}>"


class Citable(Outcome[Verdict]):
    """One that a paper may report, and so has methods."""

    @property
    def methods(self) -> str:
        """A methods paragraph for a paper, and the works to cite."""
        return methods(self._result)
