"""The contract of a leak template."""

from dataclasses import replace

import pandas as pd

from recbench.core.errors import RunError
from recbench.leakage.templates import checked_records
from recbench.testing.contracts.contract import Contract, Skip
from recbench.testing.toy import toy_rows


class TemplateContract(Contract):
    checks = ("records", "own row", "reveals", "history")

    def records(self) -> None:
        rows = toy_rows("like")
        self._table, lines = rows.table, rows.table["user_id"] + "," + rows.table["item_id"]
        self._rows = replace(rows, lines=lambda labels: list(lines[list(labels)]))
        self._texts(self._table)
        self._texts(self._table[:0])

    def own_row(self) -> None:
        if self._texts(self._table[::-3]) != self._texts(self._table)[::-3]:
            raise RunError("A row gets another record among other rows, or when asked again.")

    def reveals(self) -> None:
        if (column := self.plugin(self.options).reveals) is None:
            raise Skip("It declares no answer.")
        if column not in ("label", "title"):
            raise RunError(f"Its reveals must be 'label', 'title' or None, not {column!r}.")
        swapped = self._table.assign(**{column: self._table[column].to_numpy()[::-1]})
        if self._texts(swapped) == self._texts(self._table):
            raise RunError(f"It declares that it reveals the {column}, but no record shows it.")

    def history(self) -> None:
        """The ledger takes the template's word for which likes were hinted at."""
        emptied = dict.fromkeys(["history", "history_titles"], [()] * len(self._table))
        shows = self._texts(self._table.assign(**emptied)) != self._texts(self._table)
        if shows != self.plugin(self.options).shows_history:
            raise RunError(f"Set its shows_history to {shows}, as its records have it.")

    def _texts(self, leaked: pd.DataFrame) -> list[str]:
        template = self.plugin(self.options)
        return [record.text() for record in checked_records(template, leaked, self._rows)]
