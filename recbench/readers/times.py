"""From numbers and dates to Unix seconds. A date with no zone is in UTC."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbench.core.arrays import Floats
from recbench.core.errors import InputError, unknown
from recbench.readers.formats.values import rounded_error, to_numbers, trimmed

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ORDERS = ("day-first", "month-first")
_FORMATS = (*_PER_SECOND, "spreadsheet", *_ORDERS)
# In seconds this is the year 5138, and in milliseconds 1973: it tells each unit from the next.
_LIMIT = 1e11
_SPREADSHEET_DAYS, _SPREADSHEET_EPOCH = (25_569, 60_000), 25_569
_COMPACT = {
    "%Y%m%d": (1.9e7, 2.2e7),
    "%Y%m%d%H%M": (1.9e11, 2.2e11),
    "%Y%m%d%H%M%S": (1.9e13, 2.2e13),
}
# Dates that pass for Unix times, by their shape. Zeros in front may have been lost.
_SHORT_DATES = {
    r"\d{3,6}": ("%y%m%d", "%d%m%y", "%m%d%y"),
    r"\d{3,4}(19|20)\d\d": ("%d%m%Y", "%m%d%Y"),
    r"(19|20)\d{4}": ("%Y%m",),
    r"\d\d?(19|20)\d\d": ("%m%Y",),
    r"20\d{8}": ("%Y%m%d%H",),
    r"\d{12}": ("%y%m%d%H%M%S",),
    r"\d\d?[.,](19|20)\d\d?": ("%m.%Y",),
    r"(19|20)\d\d[.,]\d\d?": ("%Y.%m",),
    r"[01]\d\.\d\d": ("%m.%y",),
}
_SAMPLE = 1000
_POINT_ZERO = r"[.,]0+$"
_ROUNDED = r"^\d[.,]\d{1,5}[eE]\+(0?[89]|1\d)$"

_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})\b,?")
_YEAR_FIRST = re.compile(r"^(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_WHOLE_DATE = re.compile(r"\d{4}-\d\d?-\d\d?(?:[T ]|$)")
_OFFSET = re.compile(r"[T ]\d.*(?:[-+]\d|Z)")
# The lenient parser reads GMT+2 as two hours behind, and EST as UTC.
_MISREAD_ZONE = re.compile(r"(?:GMT|UTC) ?[-+]|:\d\d.*?(?<![A-Z])(?!AM\b|PM\b|UTC|GMT)[A-Z]{2,5}\b")
_MONTH_BY_NAME = re.compile(
    r"(?:(?<!\S)\d\d?[- ][A-Za-z]{3,}[- ,]+|[A-Za-z]{3,}\.? \d\d?,? )\d{4}\b"
)


def to_seconds(column: pa.ChunkedArray, form: str | None, source: str) -> tuple[Floats, str]:
    """NaN where a cell is no time of the column's kind; and that kind, in words."""
    if form and "%" in form:
        return _by_pattern(_spelled(column, form), form), f"dates as {form}"
    if form and form not in _FORMATS:
        raise unknown("dataset.time_format", form, _FORMATS)
    sample = trimmed(column.take(np.arange(0, len(column), max(1, len(column) // _SAMPLE))))
    numbers = to_numbers(sample)
    worded = pc.sum(pc.match_substring_regex(sample, r"\d"), min_count=0).as_py()
    is_numeric = np.isfinite(numbers).sum() > worded / 2 if form is None else form not in _ORDERS
    if not is_numeric:
        return _from_dates(trimmed(column), form, source), "dates"

    rounded = sample.filter(pc.match_substring_regex(sample, _ROUNDED))
    if len(rounded) > len(sample) / 2:
        raise rounded_error(source, "times", rounded[0].as_py())
    values, numbers = to_numbers(column), numbers[np.isfinite(numbers)]
    for pattern, (low, high) in _COMPACT.items():
        if form is None and low <= numbers.min() and numbers.max() <= high:
            dates = _by_pattern(_text(column), pattern)
            if np.isnan(dates).sum() <= np.isnan(values).sum() + len(values) // 10:
                return dates, f"dates as {pattern}"
    if form is None and (short := _settled_short_date(sample, numbers, source)):
        return _by_pattern(_spelled(column, short), short), f"dates as {short}"
    unit = form or _unit(numbers)
    if unit == "spreadsheet":
        return np.round((values - _SPREADSHEET_EPOCH) * 86_400), "spreadsheet days"
    if unit != "s":
        # Rounding to microseconds gives the very number that the same time has as a date.
        values = np.round(values * (1e6 / _PER_SECOND[unit])) / 1e6
        if form is None:
            values[np.abs(values) < _LIMIT / 1000] = np.nan
    values[np.abs(values) >= _LIMIT] = np.nan
    return values, f"Unix time in {unit}"


def _settled_short_date(sample: pa.ChunkedArray, numbers: Floats, source: str) -> str | None:
    """The one pattern of such numbers as 12.2019; None for Unix times. A doubt is refused."""
    distinct = pa.chunked_array([pc.unique(sample.filter(np.isfinite(to_numbers(sample))))])
    texts = _text(distinct).str.replace(_POINT_ZERO, "", regex=True)
    choices = [
        pattern
        for shape, patterns in _SHORT_DATES.items()
        if texts.str.fullmatch(shape).mean() > 0.9 and texts.str.len().max() > 4
        for pattern in patterns
        if np.isfinite(_by_pattern(_spelled(distinct, pattern), pattern)).mean() > 0.9
    ]
    low, high = _SPREADSHEET_DAYS
    if low <= numbers.min() and numbers.max() <= high:
        choices.insert(0, "spreadsheet")
    # Two digits leave the century open, and 2019.1 may once have been 2019.10.
    if not choices or (len(choices) == 1 and "%Y" in choices[0] and choices[0] != "%Y.%m"):
        return next(iter(choices), None)
    options = ", or =".join([*choices, _unit(numbers)])
    raise InputError(
        f"{source} has times such as {texts[0]}, which could be dates or Unix times. Settle it "
        f"with --set dataset.time_format={options}."
    )


def _spelled(column: pa.ChunkedArray, pattern: str) -> pd.Series:
    """With the zeros that these dates lost if they were ever taken for numbers."""
    texts = _text(column)
    if pattern in ("%m.%Y", "%Y.%m"):
        texts = texts.str.replace(",", ".")
        return texts.str.replace(r"(\.\d{3})$", r"\g<1>0", regex=True)
    if not re.fullmatch("%[ymd](%[yYmdHMS])+", pattern):
        return texts
    width = len(pattern) + 2 * ("%Y" in pattern)
    whole = texts.str.replace(_POINT_ZERO, "", regex=True)
    return whole.mask(whole.str.len().between(max(3, width - 3), width), whole.str.zfill(width))


def _unit(numbers: Floats) -> str:
    middle = np.median(np.abs(numbers))
    return next((unit for unit, count in _PER_SECOND.items() if middle < _LIMIT * count), "ns")


def _from_dates(column: pa.ChunkedArray, order: str | None, source: str) -> Floats:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            microseconds = column.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return np.asarray(microseconds, np.float64) / 1e6
    codes, distinct = pd.factorize(_text(column))
    texts = pd.Series(distinct, dtype=object)
    day_first = order == "day-first" if order else _is_day_first(texts, source)
    texts = texts.str.replace(_YEAR_LAST, r"\4-\3-\1" if day_first else r"\4-\1-\3", regex=True)
    texts = texts.str.replace(_YEAR_FIRST, r"\1-\3-\4", regex=True)
    texts = texts.str.replace(r"(:\d\d:\d\d),(\d+(?:$|Z|[-+]))", r"\1.\2", regex=True)
    # The lenient parser would take a missing day from today, or swap a 13th month with its day.
    numeric, named = texts.str.match(_WHOLE_DATE), texts.str.contains(_MONTH_BY_NAME)
    # Read together, a time with no zone would take the zone of the one before it.
    zoned = texts.str.contains(_OFFSET)
    apart = (_by_pattern(texts.where(numeric & own), "ISO8601") for own in (zoned, ~zoned))
    seconds = np.fmax(*apart)
    real_days = _by_pattern(texts.where(numeric).str.extract(r"^([-\d]+)")[0], "%Y-%m-%d")
    rest = np.isnan(seconds) & (np.isfinite(real_days) | named.to_numpy(bool))
    rest &= ~texts.str.contains(_MISREAD_ZONE).to_numpy(bool)
    seconds[rest] = _by_pattern(texts[rest], "mixed")
    return np.asarray(seconds[codes])


def _is_day_first(texts: pd.Series, source: str) -> bool:
    dates = texts.str.extract(_YEAR_LAST).dropna()
    first, second = dates[0].astype(int), dates[2].astype(int)
    by_day, by_month = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    if by_day.any() != by_month.any() or (first == second).all():
        return bool(by_day.any())
    fault = f"dates such as {texts[(first != second).idxmax()]!r}, which could be either way round"
    if by_day.any():
        fault = f"both {texts[by_day.idxmax()]!r} and {texts[by_month.idxmax()]!r}"
    raise InputError(
        f"{source} has {fault}. Say whether day or month comes first: "
        "--set dataset.time_format=day-first, or =month-first."
    )


def _by_pattern(texts: pd.Series, pattern: str) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(texts, format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"dataset.time_format is no pattern for dates: {error}.") from None
    microseconds = times.dt.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
    return np.where(times.isna(), np.nan, microseconds / 1e6)


def _text(column: pa.ChunkedArray) -> pd.Series:
    return trimmed(column).to_pandas().astype(object)
