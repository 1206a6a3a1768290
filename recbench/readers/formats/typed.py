"""Tables whose columns have types: Parquet files and pandas DataFrames."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from recbench.core.errors import InputError
from recbench.readers.formats.files import MAX_UNPACKED, File
from recbench.readers.formats.table import HEAD_ROWS, Account, Batch, Table
from recbench.readers.formats.values import rounded_error

PARQUET_START = b"PAR1"
# Parquet can store a billion equal rows in a few bytes, so rows are counted at this size.
_BYTES_PER_ROW = 100
_LIST_TYPES = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list


class Parquet(Table):
    def __init__(self, file: File, chunks: Iterator[bytes]) -> None:
        self.account = Account(str(file), "Parquet", "row")
        is_packed = not file.stored_start().startswith(PARQUET_START)
        source = pa.BufferReader(b"".join(chunks)) if is_packed else file.path
        with self._reading():
            self._file = parquet.ParquetFile(source)
            self.header = self._file.schema_arrow.names
            for batch in islice(self._file.iter_batches(HEAD_ROWS), 1):
                self.head = list(zip(*map(_plain_lists, batch.columns), strict=True))
        self.width = len(self.header)
        if self._file.metadata.num_rows * _BYTES_PER_ROW > MAX_UNPACKED:
            raise InputError(f"{file} unpacks to more than {MAX_UNPACKED // 2**30} GiB.")

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        names, done = [self.header[place] for place in places], 0
        with self._reading():
            for batch in self._file.iter_batches(columns=list(dict.fromkeys(names))):
                numbers = np.arange(done, done := done + len(batch)) + 1
                yield numbers, [_as_text(batch[name], name, self.account.source) for name in names]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            source = self.account.source
            raise InputError(f"{source} is a cut-off or damaged Parquet file: {error}") from None


class Frame(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.account = Account("the DataFrame", "pandas DataFrame", "row")
        named = [name for name in frame.index.names if name and name not in frame.columns]
        self._frame = frame.reset_index(named) if named else frame
        self.header = [str(name) for name in self._frame.columns]
        first = self._frame.head(HEAD_ROWS).itertuples(index=False)
        self.head = [list(map(_in_full, row)) for row in first]
        self.width = len(self.header)

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        yield np.arange(len(self._frame)) + 1, [self._text(place) for place in places]

    def _text(self, place: int) -> pa.Array:
        column = self._frame.iloc[:, place]
        try:
            values = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            mixed = column.astype(object)
            values = pa.array(mixed.map(_in_full).where(mixed.notna(), ""), pa.string())
        return _as_text(values, self.header[place], self.account.source)


def _plain_lists(values: pa.Array) -> list[str]:
    """Only lists and whole numbers are worth a look, and not every other type can be shown."""
    kind = values.type.value_type if _is_list(values) else values.type
    is_plain = pa.types.is_integer(kind) or (_is_list(values) and pa.types.is_string(kind))
    return list(map(str, values.to_pylist())) if is_plain else [""] * len(values)


def _is_list(values: pa.Array) -> bool:
    return any(is_list(values.type) for is_list in _LIST_TYPES)


def _in_full(value: object) -> str:
    """NumPy would leave out the middle of a long array."""
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def _lists_as_text(lists: pa.Array, name: str, source: str) -> pa.Array:
    """As JSON, the way a file of text would hold them."""
    entries = iter(_as_text(pc.list_flatten(lists), name, source).to_pylist())
    lengths = pc.fill_null(pc.list_value_length(lists), 0).to_pylist()
    texts = (json.dumps(list(islice(entries, length)), ensure_ascii=False) for length in lengths)
    return pa.array(texts, pa.string())


def _as_text(values: pa.Array, name: str, source: str) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if _is_list(values):
        return _lists_as_text(values, name, source)
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp(values.type.unit))
    elif pa.types.is_floating(values.type):
        largest = pc.max(pc.abs(values.cast(pa.float64()))).as_py() or 0
        if values.type.bit_width < 64 and 2**24 < largest < math.inf:
            raise rounded_error(source, f"values of '{name}'", f"{largest:.0f}")
        # Whole numbers as text would get exponents, and only rounded ones should look so.
        if largest < 2**53:
            with suppress(pa.ArrowInvalid):
                values = values.cast(pa.int64())
    try:
        return pc.fill_null(values.cast(pa.string()), "")
    except pa.ArrowException:
        fault = f"holds {values.type}, not plain values"
        raise InputError(f"The column '{name}' of {source} {fault}.") from None
