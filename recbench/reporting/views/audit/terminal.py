"""An audit's tables and verdict, for a terminal."""

from collections.abc import Callable
from typing import Any

from rich.console import Console

from recbench.reporting.shares import percent
from recbench.reporting.terminal import print_lines, print_pairs
from recbench.reporting.wording import UNDEFINED

Record = dict[str, Any]

_FLAGGED = {True: "flagged", False: ""}


def print_audit(document: Record, console: Console) -> None:
    console.print(f"\nHas {document['backbone']} seen {document['dataset']}?", style="bold")
    print_pairs(_set_up(document), console)
    for strategy in document["settings"]["audit"]["strategies"]:
        console.print(f"\nLines given back, in percent ({strategy})")
        print_lines(_coverage(document, strategy), console, names=2)
        if controls := _controls(document, strategy):
            console.print("\nControls: exact, in percent (the same lines without the change)")
            print_lines(controls, console)
    if detectors := document["detectors"]:
        console.print("\nReal lines against wrong ids: AUROC (chance is 0.50; * flagged)")
        print_lines(_crossed(detectors, ["probe"], "detector", _detected), console)
    if planted := document["calibration"]:
        console.print("\nPlanted leaks: AUROC (recall at 1% false positives; * flagged)")
        print_lines(_crossed(planted, ["probe", "dose"], "method", _calibrated), console)
    first, *others = document["verdict"]
    console.print(f"\n{first}", style="bold", soft_wrap=not console.is_terminal)
    for sentence in others:
        console.print(sentence, soft_wrap=not console.is_terminal)
    console.print()
    for note in document["notes"]:
        console.print(note, style="dim")


def _set_up(document: Record) -> dict[str, str]:
    sizes = {r["probe"]: f"{r['asked']:,} of {r['file_rows']:,}" for r in document["results"]}
    sample = ", ".join(f"{size} {probe} lines" for probe, size in sizes.items())
    asked = "as a chat" if document["chat"] else "by plain completion"
    return {
        "Sample": f"{sample}; seed {document['seed']}",
        "Asked": f"{asked}, on {document['endpoint'] or document['device']}",
        "Version": ", ".join(document["model_versions"]) or "not reported",
    }


def _coverage(document: Record, strategy: str) -> list[list[str]]:
    lines = [["probe", "match", "n", "failed", "model", "95% interval", "chance", ""]]
    for result in (each for each in document["results"] if each["strategy"] == strategy):
        interval = " to ".join(map(_percent, result["ci"])) if result["ci"] else UNDEFINED
        counts = (f"{result[count]:,}" for count in ("n", "failed"))
        shares = _percent(result["coverage"]), interval, _percent(result["chance"])
        names = result["probe"], result["match"]
        lines.append([*names, *counts, *shares, _FLAGGED[result["flagged"]]])
    return lines


def _controls(document: Record, strategy: str) -> list[list[str]]:
    own = [c for c in document["controls"] if (c["strategy"], c["match"]) == (strategy, "exact")]
    return _crossed(own, ["probe"], "control", _controlled) if own else []


def _crossed(
    records: list[Record], rows: list[str], column: str, text: Callable[[Record], str]
) -> list[list[str]]:
    cells: dict[tuple[Any, ...], dict[str, str]] = {}
    for record in sorted(records, key=lambda each: _first_seen(records, each["probe"])):
        cells.setdefault(tuple(record[key] for key in rows), {})[record[column]] = text(record)
    columns = list(dict.fromkeys(record[column] for record in records))
    body = ([*map(str, key), *(own.get(c, "") for c in columns)] for key, own in cells.items())
    return [["file", *rows[1:], *columns], *body]


def _first_seen(records: list[Record], probe: str) -> int:
    return [record["probe"] for record in records].index(probe)


def _controlled(control: Record) -> str:
    return f"{_percent(control['coverage'])} ({_percent(control['real'])})"


def _detected(record: Record) -> str:
    return _hundredths(record["auroc"]) + ("*" if record["flagged"] else " ")


def _calibrated(record: Record) -> str:
    mark = "*" if record.get("flagged") else " "
    return f"{_hundredths(record['auroc'])} ({_hundredths(record['recall'])}){mark}"


def _percent(share: float | None) -> str:
    return percent(share).removesuffix("%")


def _hundredths(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.2f}"
