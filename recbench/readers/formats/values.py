"""From text to ids, numbers and titles."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from html.entities import html5
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbench.core.arrays import Floats, Mask
from recbench.core.errors import InputError

LIKE_A_TIME = re.compile(
    r"\d{9,}([.,]\d+)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|\d\d? [A-Za-z]{3,} \d{4}.*"
)
NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"]
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?$"
MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_DECIMAL_COMMA = r"^\s*[-+]?((0?|\d{4,}),\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?\s*$"
_AS_A_FLOAT = r"^-?(0|[1-9]\d{0,29})([.,]0+)?$|^-?\d([.,]\d{1,30})?[eE]\+\d\d?$"
# From here on, neighbouring whole numbers become one float.
_HUGE_FLOAT = r"^-?\d{16,30}[.,]0+$|^-?\d([.,]\d{1,30}[eE]\+?|[eE]\+)(1[5-9]|2\d)$"
_SURROGATES = re.compile("[\ud800-\udfff]")
_ENTITY = re.compile(r"&(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{1,32});")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]")


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim(column, " \t\n\0\xa0\ufeff")


def to_ids(column: pa.ChunkedArray) -> pd.Categorical:
    """An empty cell is no id. Every other text is one, also NA."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    names = trimmed(encoded.dictionary)
    if not pc.all(pc.string_is_ascii(names), min_count=0).as_py():
        names = pa.array([unicodedata.normalize("NFC", name) for name in names.to_pylist()])
    return _sorted_categories(encoded.indices.to_numpy(), names)


def without_float_spelling(ids: pd.Categorical, source: str) -> pd.Categorical:
    """12.0 is 12, but only where all ids are whole numbers: beside 007 or 1.5 it is a name."""
    names = pa.array(ids.categories, pa.string())
    if not pc.any(pc.match_substring_regex(names, "[.,+]")).as_py():
        return ids
    used = np.bincount(ids.codes, minlength=len(names)) > 0
    floats = pc.match_substring_regex(names, _AS_A_FLOAT).to_numpy(zero_copy_only=False)
    huge = pc.match_substring_regex(names, _HUGE_FLOAT).to_numpy(zero_copy_only=False)
    suspect = (floats | huge) & used
    for name, is_huge in zip(ids.categories[suspect], huge[suspect], strict=True):
        if _is_rounded(name) or (is_huge and abs(float(name.replace(",", "."))) >= 2**53):
            raise rounded_error(source, "ids", name)
    # A missing id is what makes pandas save the others as floats.
    if not (floats | (ids.categories == "nan"))[used].all():
        return ids
    values = [Decimal(name.replace(",", ".")) for name in ids.categories.where(floats, "0")]
    if any(value != int(value) for value in values):
        return ids
    whole = [str(int(value)) for value in values]
    return _sorted_categories(ids.codes, pa.array(np.where(floats, whole, ids.categories)))


def _is_rounded(number: str) -> bool:
    """R writes an exact 1.1e+07. Rounding gives six digits, or starts at a twelve-digit number."""
    parts = re.fullmatch(r"\d[.,](\d+)[eE]\+(\d+)", number)
    decimals, exponent = (len(parts[1]), int(parts[2])) if parts else (0, 0)
    return exponent > decimals and (decimals >= 5 or exponent >= 11)


def rounded_error(source: str, what: str, example: str) -> InputError:
    return InputError(
        f"{source} has {what} such as {example}, which a spreadsheet or a float has rounded. "
        "Export them again, as text or as whole numbers."
    )


def _sorted_categories(codes: np.ndarray, names: pa.Array) -> pd.Categorical:
    distinct = pc.unique(names).sort()
    distinct = distinct.filter(pc.not_equal(distinct, ""))
    places = pc.fill_null(pc.index_in(names, distinct), -1).to_numpy()
    categories = pd.Index(distinct.to_numpy(zero_copy_only=False), dtype=object)
    return pd.Categorical.from_codes(places[codes], categories, validate=False)


def to_numbers(column: pa.ChunkedArray, others: Iterable[Sequence[str]] = ()) -> Floats:
    """NaN where a cell holds no finite number.

    1,439 is one only if this column, or one of the `others`, shows a decimal comma.
    """

    @cache
    def has_decimal_comma() -> bool:
        if any_match(column, r"\d\.\d|,\d+,"):
            return False
        columns = (pa.array(cells, pa.string()) for cells in others)
        numeric = (own for own in columns if not any_match(own, r"[^-+,\deE]|,.*,"))
        return any(any_match(own, _DECIMAL_COMMA) for own in chain([column], numeric))

    chunks = (_chunk_to_numbers(chunk, has_decimal_comma) for chunk in column.chunks)
    values = np.concatenate([np.empty(0), *chunks])
    values[np.isinf(values)] = np.nan
    return values


def any_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _chunk_to_numbers(chunk: pa.Array, has_decimal_comma: Callable[[], bool]) -> Floats:
    try:
        numbers = chunk.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.utf8_lower(trimmed(chunk))
        for word, digit in (("true", "1"), ("false", "0")):
            text = pc.if_else(pc.equal(text, word), digit, text)
        clear = pc.match_substring_regex(text, _NUMBER)
        unclear = pc.match_substring_regex(text, MAYBE_THOUSANDS)
        if pc.any(unclear).as_py() and not has_decimal_comma():
            clear = pc.and_not(clear, unclear)
        numbers = pc.if_else(clear, pc.replace_substring(text, ",", "."), "nan").cast(pa.float64())
    return np.asarray(numbers)


def holds_no_value(column: pa.ChunkedArray, among: Mask) -> Mask:
    """Which of the rows `among` are empty, or say so in one of the usual ways."""
    found = np.zeros(len(column), bool)
    if among.any():
        text = pc.utf8_lower(trimmed(column.filter(among)))
        found[among] = pc.is_in(text, pa.array(NO_VALUE)).to_numpy()
    return found


def without_surrogates(text: str) -> str:
    """Escapes may spell a character in two halves, or in one, which UTF-8 cannot hold."""
    if not _SURROGATES.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def to_title(text: str) -> str:
    """One line of plain text. Only whole entities are decoded, so "R&B&notes" stays."""
    text = text.replace('\\"', '"')
    if "&" in text:
        text = _ENTITY.sub(_decoded, text)
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def _decoded(entity: re.Match[str]) -> str:
    name = entity[1]
    return html.unescape(entity[0]) if name.startswith("#") else html5.get(f"{name};", entity[0])
