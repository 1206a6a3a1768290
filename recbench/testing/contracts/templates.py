"""The contract of a leak template."""

from dataclasses import replace

import pandas as pd

from recbench.core.errors import RunError
from recbench.core.options import Options
from recbench.leakage.templates import LeakTemplate, checked_records
from recbench.testing.findings import Runner, Skip
from recbench.testing.toy import toy_rows


class TemplateContract:
    def __init__(self, plugin: type[LeakTemplate], options: Options) -> None:
        self._plugin, self._options, rows = plugin, options, toy_rows("like")
        self._table, lines = rows.table, rows.table["user_id"] + "," + rows.table["item_id"]
        self._rows = replace(rows, lines=lambda labels: list(lines[list(labels)]))

    def run(self, runner: Runner) -> None:
        runner.in_turn(
            {
                "records": lambda: (self._texts(self._table), self._texts(self._table[:0])),
                "own row": self._own_row,
                "reveals": self._reveals,
                "history": self._history,
            }
        )

    def _own_row(self) -> None:
        if self._texts(self._table[::-3]) != self._texts(self._table)[::-3]:
            raise RunError("A row gets another record among other rows, or when asked again.")

    def _reveals(self) -> None:
        if (column := self._plugin(self._options).reveals) is None:
            raise Skip("It declares no answer.")
        if column not in ("label", "title"):
            raise RunError(f"Its reveals must be 'label', 'title' or None, not {column!r}.")
        swapped = self._table.assign(**{column: self._table[column].to_numpy()[::-1]})
        if self._texts(swapped) == self._texts(self._table):
            raise RunError(f"It declares that it reveals the {column}, but no record shows it.")

    def _history(self) -> None:
        """The ledger takes the template's word for which likes were hinted at."""
        emptied = dict.fromkeys(["history", "history_titles"], [()] * len(self._table))
        shows = self._texts(self._table.assign(**emptied)) != self._texts(self._table)
        if shows != self._plugin(self._options).shows_history:
            raise RunError(f"Set its shows_history to {shows}, as its records have it.")

    def _texts(self, leaked: pd.DataFrame) -> list[str]:
        template = self._plugin(self._options)
        return [record.text() for record in checked_records(template, leaked, self._rows)]
