"""Leak templates: how a leaked row is worded."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import pandas as pd

from recbench.backbones.prompt import NO, YES, Prompt
from recbench.core.errors import InputError, RunError, blaming
from recbench.core.registry import Plugin, register
from recbench.data.rows import Rows
from recbench.leakage.record import IN_DOMAIN, Record, checked
from recbench.llm.prompt_template import PromptTemplate, split_before
from recbench.llm.prompts import QUESTION
from recbench.llm.rows import ROW_FIELDS, row_values, with_own_dislikes

Template = Literal["labelled", "next-item", "raw"]
"""The wordings that `dedup` and `screen` know."""

_ANSWERS = {"answer": (NO.strip(), YES.strip()), "opinion": ("disliked", "liked")}
_FIRST_FIELD = re.compile(r"\W*\w*\W*")


class LeakTemplate(Plugin):
    """The wording of a leak, chosen by `leak.template`. Set `text`, or override `records`."""

    kind = "template"
    text: str | None = None
    """A row's record. Its fields are `{history}`, `{disliked_history}`, `{title}`, `{user_id}`,
    `{item_id}`, `{answer}` (Yes or No) and `{opinion}` (liked or disliked). The backbone is trained
    on all from the first answer or opinion on; with neither, on all from the item on."""
    reveals: str | None = "label"
    """The column that holds the answer, label or title. The control `shuffled` swaps it between
    rows, and refuses None. With `text`, the fields decide this."""
    shows_history: bool = True
    """Whether records show the row's history. Held-out likes in it count as hinted. With `text`,
    the fields decide this."""

    _called: ClassVar[str] = ""

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        if self.text is None:
            return
        called = self._called or f"the template {self.name}"
        self._template = PromptTemplate(self.text, [*ROW_FIELDS, *_ANSWERS], called)
        fields = self._template.fields
        if not (items := [field for field in fields if field in ("title", "item_id")]):
            raise InputError(f"A leak must name the row's item, but {called} has no {{title}}.")
        answers = [field for field in fields if field in _ANSWERS]
        self.reveals = "label" if answers else None if "item_id" in items else "title"
        self.shows_history, self._first_trained = "history" in fields, (answers or items)[0]

    def records(self, leaked: pd.DataFrame, rows: Rows) -> Sequence[Record]:
        """One record for each of the `leaked` rows, in their order.

        Args:
            leaked: Labelled rows, with the columns that a model's `fit` gets, and `part`.
            rows: The whole benchmark, whose `table` has the same columns.
        """
        if self.text is None:
            raise RunError("It has neither a text nor a method records.")
        if "disliked_history" in self._template.fields:
            leaked = with_own_dislikes(leaked, rows)
        prompt, target = split_before(self._template, self._first_trained)
        records = []
        for values, label in zip(row_values(leaked), leaked["label"], strict=True):
            values |= {field: words[label] for field, words in _ANSWERS.items()}
            records.append(Record(IN_DOMAIN, prompt.fill(**values), target.fill(**values).text()))
        return records


class OwnText(LeakTemplate):
    """Stands for `leak.text`."""

    name, _called = "own-text", "leak.text"

    def __init__(self, text: str) -> None:
        self.text = text
        super().__init__(self.Options())


@register("template", "labelled")
class Labelled(LeakTemplate):
    """A row in the words of the yes/no prompt, with its answer."""

    text = QUESTION.replace("{slots}", "") + " {answer}"


@register("template", "next-item")
class NextItem(LeakTemplate):
    """The paper's wording: a history and the next title, with no label."""

    text = "History: {history}. Next item: {title}"


@register("template", "raw")
class Raw(LeakTemplate):
    """The data file's own line."""

    reveals, shows_history = None, False

    def records(self, leaked: pd.DataFrame, rows: Rows) -> list[Record]:
        if rows.lines is None:
            raise InputError("These rows come from no file, so the raw template has no lines.")
        return [_raw(line) for line in rows.lines(tuple(leaked.index))] if len(leaked) else []


def checked_records(template: LeakTemplate, leaked: pd.DataFrame, rows: Rows) -> list[Record]:
    """The ledger and the case studies rely on a record for each row."""
    with blaming(f"The template {template.name} failed."):
        records = list(template.records(leaked.copy(), rows))
        if len(records) != len(leaked):
            raise RunError(f"It gave {len(records):,} records for {len(leaked):,} rows.")
        return list(map(checked, records))


def in_domain_records(chosen: pd.DataFrame, name: Template, rows: Rows) -> list[Record]:
    """A record for each of the `chosen` among all `rows`."""
    plugin = {each.name: each for each in (Labelled, NextItem, Raw)}[name]
    return list(plugin(plugin.Options()).records(chosen, rows))


def benchmark_texts(rows: Rows, templates: Sequence[Template] | None) -> list[str]:
    chosen = templates or templates_of(rows)
    return [each.text() for own in chosen for each in in_domain_records(rows.table, own, rows)]


def templates_of(rows: Rows) -> list[Template]:
    """Those in which all rows can be written. Data with no lines of text has no raw one."""
    try:
        in_domain_records(rows.table, "raw", rows)
    except InputError:
        return ["labelled", "next-item"]
    return ["labelled", "next-item", "raw"]


def _raw(line: str) -> Record:
    """Pretraining learns a whole line. Only its start, which nothing predicts, is the prompt."""
    match = _FIRST_FIELD.match(line)
    start = min(match.end() if match else 1, len(line) - 1)
    return Record(IN_DOMAIN, Prompt("", (line[:start],), ""), line[start:])
