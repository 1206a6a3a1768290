"""Reading RecBole's atomic files: UTF-8, tabs, no quoting, a `name:type` header."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from recbench.errors import InputError


def read_atomic(path: Path, columns: Mapping[str, type[str] | type[float]]) -> pd.DataFrame:
    """The named columns, as text or as numbers. A bad row is refused with its line number."""
    lines = [(number, line) for number, line in enumerate(_lines(path), 1) if line.strip()]
    if not lines:
        raise InputError(f"{path} is empty.")
    if "\t" not in lines[0][1]:
        raise InputError(f"{path} is not tab-separated: it starts with {lines[0][1][:80]!r}.")
    header = [field.partition(":")[0].strip().lower() for field in lines[0][1].split("\t")]
    for name in columns:
        if header.count(name) != 1:
            raise InputError(
                f"{path} needs one column '{name}' in its header, "
                f"but starts with {lines[0][1][:80]!r}."
            )
    places = {name: header.index(name) for name in columns}
    rows = []
    for number, line in lines[1:]:
        fields = line.split("\t")
        try:
            if len(fields) != len(header):
                raise ValueError(f"{len(fields)} fields, where the header has {len(header)}")
            rows.append([_value(fields[places[name]], name, columns[name]) for name in columns])
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from None
    return pd.DataFrame(rows, columns=list(columns))


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None


def _value(field: str, name: str, kind: type[str] | type[float]) -> str | float:
    text = field.strip()
    if not text:
        raise ValueError(f"{name} is empty")
    if kind is str:
        return text
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{name} is {text[:40]!r}, not a number")
