"""The files of one evaluation. MLflow gets a copy of them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.core.strict_yaml import dump_yaml
from recbench.data.rows import Rows
from recbench.experiment.cases import Cases
from recbench.experiment.mitigating import Mitigated
from recbench.experiment.outcome import (
    CASES,
    FORMAT,
    MITIGATIONS,
    PREDICTIONS,
    REPORT,
    RESULT,
    ROWS,
    Evaluation,
)
from recbench.leakage.injection import Injection
from recbench.reporting.views.summary import Summary


@dataclass(frozen=True)
class Details:
    injection: Injection | None
    lists: pd.DataFrame | None
    mitigated: Mitigated | None
    cases: Cases | None


def write_files(
    evaluation: Evaluation, summary: Summary, rows: Rows, details: Details, folder: Path
) -> None:
    """All but the document, which says how long this took."""
    from recbench.reporting.page import render_page

    document, injection = evaluation.to_dict(), details.injection
    facts = _row_facts(rows)
    write_table(evaluation.predictions, folder / PREDICTIONS, recbench_protocol=summary.protocol)
    write_table(facts.join(details.cases.verbatim) if details.cases else facts, folder / ROWS)
    write_csv(evaluation.predictions.assign(title=facts["title"]), folder / "predictions.csv")
    if details.lists is not None:
        write_table(details.lists, folder / "lists.parquet")
    if details.mitigated:
        write_table(details.mitigated.table, folder / MITIGATIONS)
    if details.cases:
        cases = {"format": FORMAT, "cases": details.cases.rows}
        _write_text(json.dumps(cases, indent=2), folder / CASES)
    write_settings(document["settings"], folder)
    leak_text = injection.text_sample() if injection else None
    if injection and leak_text:
        write_table(injection.ledger(), folder / "ledger.parquet")
        _write_text(leak_text, folder / "leak-sample.txt")
    shown = leak_text if injection and injection.records else None
    _write_text(render_page(summary, shown), folder / REPORT)


def write_document(evaluation: Evaluation, folder: Path) -> None:
    _write_text(json.dumps(evaluation.to_dict(), indent=2), folder / RESULT)


def _row_facts(rows: Rows) -> pd.DataFrame:
    """What later slices need. Counts are of the clean training rows."""
    facts = rows.to_score()[["user_id", "item_id", "title", "timestamp"]]
    train = rows.labelled("train")
    counts = {
        f"{kind}_train_rows": facts[f"{kind}_id"].map(train[f"{kind}_id"].value_counts()).fillna(0)
        for kind in ("user", "item")
    }
    return facts.join(pd.DataFrame(counts).astype("int64"))


def write_settings(settings: dict[str, Any], folder: Path) -> None:
    _write_text(dump_yaml(settings), folder / "config.yaml")


def write_table(table: pd.DataFrame, path: Path, **attrs: str) -> None:
    versioned = table.copy()
    versioned.attrs = {"recbench_format": FORMAT, **attrs}
    versioned.to_parquet(path, index=False)


def write_csv(table: pd.DataFrame, path: Path, encoding: str = "utf-8-sig") -> None:
    """A spreadsheet runs text that starts like a formula, and needs a mark to read UTF-8."""
    inert = {name: table[name].map(_as_text) for name in table.select_dtypes(object)}
    table.assign(**inert).to_csv(path, index=False, encoding=encoding)


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("-", "+", "=", "@"))
    return f"'{cell}" if is_formula else cell


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")
