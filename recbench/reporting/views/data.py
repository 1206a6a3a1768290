"""A data set's description, for a terminal."""

from datetime import datetime, timedelta
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from recbench.readers.formats.account import some_lines
from recbench.reporting.terminal import print_pairs

_BAR_WIDTH = 30


def print_description(document: dict[str, Any], console: Console) -> None:
    counts = ", ".join(f"{document[name]:,} {name}" for name in ("rows", "users", "items"))
    console.print(f"{document['dataset']}: {counts}", style="bold")
    mean, first, last = (document[key] for key in ("rating_mean", "first_time", "last_time"))
    facts = {
        "Time": "none" if first is None else f"{_date(first)} to {_date(last)} UTC",
        "Duplicates": f"{document['duplicates']:,} rows repeat a user and item",
        "Titles": f"{document['untitled_items']:,} items have none",
        "Fingerprint": document["fingerprint"],
        "Ratings": "none: implicit feedback" if mean is None else f"mean {mean:.3f}",
    }
    print_pairs(facts, console)
    if document["ratings"]:
        console.print(_histogram(document["ratings"], console.encoding.startswith("utf")))
    for file in document["files"]:
        _print_file(file, console)
    _print_split(document["split"], console)
    closing = [
        f"{key.title()}: {document[key]}" for key in ("licence", "citation") if document[key]
    ]
    # The rows that were left out have been listed with their file.
    notes = [note for note in document["notes"] if not note.startswith("Left out")]
    for line in (*notes, *closing):
        console.print(f"\n{line}", soft_wrap=not console.is_terminal)


def _histogram(bins: list[dict[str, Any]], has_blocks: bool) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", min_width=15)
    table.add_column(justify="right")
    most = max(each["rows"] for each in bins)
    for each in bins:
        values = " to ".join(dict.fromkeys(f"{each[end]:g}" for end in ("from", "to")))
        bar = ("█" if has_blocks else "#") * round(_BAR_WIDTH * each["rows"] / most)
        table.add_row(values, f"{each['rows']:,}", bar)
    return table


def _print_file(file: dict[str, Any], console: Console) -> None:
    console.print(f"\n{file['source']}", style="bold", soft_wrap=True)
    columns = ", ".join(f"{role} = {name}" for role, name in file["columns"].items())
    facts = {"Read as": file["form"], "Rows": f"{file['rows']:,}", "Columns": columns}
    if file["unused_columns"]:
        facts["Unused"] = ", ".join(file["unused_columns"])
    print_pairs(facts, console)
    for at, entry in enumerate(file["left_out"]):
        where = some_lines(entry["lines"], file["unit"])
        example = "" if entry["example"] is None else f", such as {entry['example']!r}"
        text = f"{len(entry['lines']):,} × {entry['reason']}{example} ({where})"
        print_pairs({"" if at else "Left out": text}, console)


def _print_split(split: dict[str, Any], console: Console) -> None:
    console.print(f"\nSplit {split['name'] or ''}".rstrip(), style="bold")
    if split["name"] is None:
        console.print(split["refused"], soft_wrap=not console.is_terminal)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column()
    for kind in split["parts"]["train"]:
        table.add_column(kind.replace("_", " "), justify="right")
    for part, counts in split["parts"].items():
        table.add_row(part, *(f"{count:,}" for count in counts.values()))
    console.print(table)
    for reason, count in split["left_out"].items():
        print_pairs({"Left out": f"{count:,} {reason}"}, console)


def _date(seconds: float) -> str:
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(" ", "seconds")
    except OverflowError:
        return f"{seconds:g}"
