"""The text of a leaked benchmark row."""

import re
from collections.abc import Sequence
from typing import get_args

import pandas as pd

from recbench.backbones.prompt import NO, YES, Prompt
from recbench.core.errors import InputError
from recbench.data.rows import Rows
from recbench.leakage.scenario import Record, Template
from recbench.llm.prompts import like_prompts, quoted

IN_DOMAIN = "in-domain"
ANSWER_COLUMNS = {"labelled": "label", "next-item": "title"}

_FIRST_FIELD = re.compile(r"\W*\w*\W*")


def in_domain_records(chosen: pd.DataFrame, template: Template, rows: Rows) -> list[Record]:
    """A record for each of the `chosen` among all `rows`."""
    if template == "labelled":
        answers = (YES if label else NO for label in chosen["label"])
        texts = zip(like_prompts(chosen), answers, strict=True)
        return [Record(IN_DOMAIN, prompt, answer) for prompt, answer in texts]
    if template == "next-item":
        return [
            Record(IN_DOMAIN, Prompt("History: ", quoted(history), ". Next item:"), f" {title}")
            for history, title in zip(chosen["history_titles"], chosen["title"], strict=True)
        ]
    if rows.lines is None:
        raise InputError("These rows come from no file, so the raw template has no lines.")
    return [_raw(line) for line in rows.lines(tuple(chosen.index))] if len(chosen) else []


def benchmark_texts(rows: Rows, templates: Sequence[Template] | None) -> list[str]:
    chosen = templates or templates_of(rows)
    return [each.text() for own in chosen for each in in_domain_records(rows.table, own, rows)]


def templates_of(rows: Rows) -> list[Template]:
    """Those in which all rows can be written. Data with no lines of text has no raw one."""
    try:
        in_domain_records(rows.table, "raw", rows)
    except InputError:
        return ["labelled", "next-item"]
    return list(get_args(Template))


def _raw(line: str) -> Record:
    """Pretraining learns a whole line. Only its start, which nothing predicts, is the prompt."""
    match = _FIRST_FIELD.match(line)
    start = min(match.end() if match else 1, len(line) - 1)
    return Record(IN_DOMAIN, Prompt("", (line[:start],), ""), line[start:])
