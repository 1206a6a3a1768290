"""Digests and seeds that are the same in every process and on every machine."""

import hashlib
import json
import marshal
from collections.abc import Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

_ROWS_AT_ONCE = 20_000


def digest(value: Any) -> str:
    """SHA-256 of JSON-like data, which may also hold options, dataclasses, arrays and tables."""
    return hashlib.sha256(_json(value)).hexdigest()


def list_digest(values: Sequence[Any] | pd.Series) -> str:
    """The digest of a long list, without holding all of its text."""
    hashed = hashlib.sha256(b"[")
    for start in range(0, len(values), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        own = values.iloc[some].tolist() if isinstance(values, pd.Series) else values[some]
        entries = _json(own)[1:-1]
        hashed.update(b", " + entries if start else entries)
    hashed.update(b"]")
    return hashed.hexdigest()


def table_key(table: pd.DataFrame) -> str:
    """For a stage's key: quicker than the table's `digest`, which stored results fix as it is."""
    return digest({name: _column_key(column.to_numpy()) for name, column in table.items()})


def _column_key(values: np.ndarray) -> Any:
    if values.dtype != object or not isinstance(next(iter(values), None), str | tuple):
        return values
    # One user's id or history fills many rows in succession.
    is_new = np.append(True, values[1:] != values[:-1])
    hashed, changes = hashlib.sha256(is_new.data), values[is_new]
    for start in range(0, len(changes), _ROWS_AT_ONCE):
        # Later versions of this format also record which equal texts are one object.
        hashed.update(marshal.dumps(changes[start : start + _ROWS_AT_ONCE].tolist(), 2))
    return hashed.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(seed: int, *purpose: str | int) -> int:
    """An independent 32-bit seed for one purpose, such as one training step."""
    return int(digest([seed, *purpose])[:8], 16)


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))


def _json(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, default=_plain, check_circular=False).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return vars(value)
    if isinstance(value, pd.DataFrame):
        return {column: list_digest(value[column]) for column in value.columns}
    if isinstance(value, pd.Series):
        return [digest(value.index.tolist()), digest(value.tolist())]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return [value.dtype.str, value.shape, hashlib.sha256(value.ravel().data).hexdigest()]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    # A set's order or an object's repr can differ between processes, so neither may be hashed.
    raise TypeError(f"A {type(value).__name__} cannot be part of a stage's key.")
