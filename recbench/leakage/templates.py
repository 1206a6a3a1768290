"""The text of a leaked benchmark row."""

import pandas as pd

from recbench.leakage.scenario import Record, Template
from recbench.llm.prompts import NO, YES, Prompt, like_prompts, quoted

IN_DOMAIN = "in-domain"


def in_domain_records(rows: pd.DataFrame, template: Template) -> list[Record]:
    if template == "labelled":
        answers = (YES if label else NO for label in rows["label"])
        texts = zip(like_prompts(rows), answers, strict=True)
        return [Record(IN_DOMAIN, prompt, answer) for prompt, answer in texts]
    return [
        Record(IN_DOMAIN, Prompt("History: ", quoted(history), ". Next item:"), f" {title}")
        for history, title in zip(rows["history_titles"], rows["title"], strict=True)
    ]
