"""The files of one evaluation. MLflow gets a copy of them."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from recbench.leakage.injection import Injection
from recbench.report.summary import Summary
from recbench.runs.outcome import FORMAT, PREDICTIONS, Evaluation


def write_files(
    evaluation: Evaluation,
    summary: Summary,
    injection: Injection | None,
    titles: pd.Series,
    lists: pd.DataFrame | None,
) -> None:
    from recbench.report.page import render_page

    folder, document = evaluation.folder, evaluation.to_dict()
    folder.mkdir()
    write_table(evaluation.predictions, folder / PREDICTIONS, recbench_protocol=summary.protocol)
    if lists is not None:
        write_table(lists, folder / "lists.parquet")
    write_csv(evaluation.predictions.assign(title=titles), folder / "predictions.csv")
    _write_text(json.dumps(document, indent=2), folder / "result.json")
    _write_text(_as_yaml(document["settings"]), folder / "config.yaml")
    leak_text = injection.text_sample() if injection else None
    if injection and leak_text:
        write_table(injection.ledger(), folder / "ledger.parquet")
        _write_text(leak_text, folder / "leak-sample.txt")
    shown = leak_text if injection and injection.records else None
    _write_text(render_page(summary, shown), evaluation.report)


def _as_yaml(settings: dict[str, Any]) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def write_table(table: pd.DataFrame, path: Path, **attrs: str) -> None:
    versioned = table.copy()
    versioned.attrs = {"recbench_format": FORMAT, **attrs}
    versioned.to_parquet(path, index=False)


def write_csv(table: pd.DataFrame, path: Path, encoding: str = "utf-8-sig") -> None:
    """A spreadsheet runs text that starts like a formula, and needs a mark to read UTF-8."""
    texts = table.select_dtypes(object)
    inert = {name: texts[name].str.replace(r"^(?=\s*[-+=@])", "'", regex=True) for name in texts}
    table.assign(**inert).to_csv(path, index=False, encoding=encoding)


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")
