"""How a data set was understood, for a terminal."""

from datetime import datetime, timedelta

from recbench.core.notes import LEFT_OUT
from recbench.readers.formats.table import some_lines
from recbench.reporting.blocks import KeyValues, Section, Table, Text
from recbench.results.data import DataResult, FileRead, RatingBin, SplitMade, SplitRefused

_BAR_WIDTH = 30


def data_view(data: DataResult, bar: str = "█") -> Section:
    mean, first, last = data.rating_mean, data.first_time, data.last_time
    facts = {
        "Time": "none" if first is None or last is None else f"{_date(first)} to {_date(last)} UTC",
        "Duplicates": f"{data.duplicates:,} rows repeat a user and item",
        "Titles": f"{data.untitled_items:,} items have none",
        "Fingerprint": data.fingerprint,
        "Ratings": "none: implicit feedback" if mean is None else f"mean {mean:.3f}",
    }
    # The rows that were left out are listed with their file.
    notes = [note for note in data.notes if not note.startswith(LEFT_OUT)]
    terms = {"Licence": data.licence, "Citation": data.citation}
    notes += [f"{name}: {text}" for name, text in terms.items() if text]
    paragraphs = (Section("", [Text(note)]) for note in notes)
    details = *map(_file, data.files), _split(data.split), *paragraphs
    title = f"{data.dataset}: {data.rows:,} rows, {data.users:,} users, {data.items:,} items"
    return Section(title, [KeyValues(facts), _histogram(data.ratings or [], bar), *details])


def _histogram(bins: list[RatingBin], bar: str) -> Table:
    lines, most = [], max((each.rows for each in bins), default=0)
    for each in bins:
        values = " to ".join(dict.fromkeys([f"{each.low:g}", f"{each.high:g}"]))
        length = round(_BAR_WIDTH * each.rows / most)
        lines.append([values.rjust(15), f" {each.rows:,}", f" {bar * length}"])
    return Table("", "", [], {"": lines}, align="rrl")


def _file(file: FileRead) -> Section:
    columns = ", ".join(f"{role} = {name}" for role, name in file.columns.items())
    facts = [("Read as", file.form), ("Rows", f"{file.rows:,}"), ("Columns", columns)]
    facts += [("Unused", ", ".join(file.unused_columns))] if file.unused_columns else []
    for at, entry in enumerate(file.left_out):
        where = some_lines(entry.lines, file.unit)
        example = "" if entry.example is None else f", such as {entry.example!r}"
        text = f"{len(entry.lines):,} × {entry.reason}{example} ({where})"
        facts.append(("" if at else "Left out", text))
    return Section(file.source, [KeyValues(facts)])


def _split(split: SplitMade | SplitRefused) -> Section:
    if isinstance(split, SplitRefused):
        return Section("Split", [Text(split.refused)])
    headings = ["", *(f"  {kind.replace('_', ' ')}" for kind in split.parts["train"])]
    lines = [[part, *(f"{n:,}" for n in counts.values())] for part, counts in split.parts.items()]
    left_out = KeyValues([("Left out", f"{n:,} {reason}") for reason, n in split.left_out.items()])
    return Section(f"Split {split.name}", [Table("", "", headings, {"": lines}), left_out])


def _date(seconds: float) -> str:
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(" ", "seconds")
    except OverflowError:
        return f"{seconds:g}"
