"""Lists in cells: as JSON, Python, NumPy or R write them, or with only a separator between."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbench.core.arrays import Ints, Mask
from recbench.readers.formats.values import any_match, trimmed, without_surrogates

_WRAPPED = r"^(?:(?:array|tensor|list|c)\(|[\[({])"
_CLOSED = r"[\])}]$"
_NESTED = r"""(?:\w+\(\[|[\[(])\s*[\[({]\s*['"\d-]"""
_NESTED_OR_ELIDED = rf"""^{_NESTED}|^[^'"]*[ ,]\.\.\.[\s,]|['"],? \.\.\.[\s,]"""
# A quoted entry; what wraps one, such as `np.int64(` or `dtype=int`; or a bare entry.
_ENTRY = re.compile(
    r"""[ub]?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|[\w.]*\(|\w+=[^,)]*|([^\s,;|\[\](){}'"]+)"""
)
# Not [PAD], {a GUID} or (500) Days of Summer.
_SURELY_A_LIST = re.compile(
    r"""(?:array\(|tensor\(|list\()?\[\s*(?:u?['"]|np\.|(?=[\w-]*\d)[\w.-]++\]|[\w.-]++[\s,;|])"""
    r""".*(?<=[\])])|(?:c?\(|\{)(?:['"]|[\w-]*\d)[^(){},]*+,[^(){}]*[)}]"""
    rf"|{_NESTED}.*",
    re.DOTALL,
)
ID = re.compile(r"(?=[\w-]*\d)[\w-]++(?:\.0)?")
"""What can hardly be a word or a rating."""
_BARE_IDS = re.compile(rf"{ID.pattern}(?:(?:\s*(?:[,;|^]|::)\s*|\s+){ID.pattern})*+")
_JOINED_WORDS = re.compile(r"[^\W\d]++(?:[|;,][^\W\d]++){2,}")
_GAP = re.compile(r"(?:[\s,;|^]|::)+")
_SEPARATORS = ("|", ";", ",", "^", "::")
_GROUPED = re.compile(r"\d{1,3}([ ,]\d{3}){0,3}")
_DECIMAL = re.compile(r"\d+,0+|\d,\d+[eE].\d+")


def holds_lists(cells: list[str]) -> bool | None:
    """None where these could be lists or single ids.

    >>> [holds_lists(cells) for cells in (["[7]"], ["7 8 9", "5"], ["7 8", "5 6"], ["Apollo 13"])]
    [True, True, None, False]
    """
    others = [cell for cell in cells if not _SURELY_A_LIST.fullmatch(cell)]
    spaced = [cell for cell in others if _GAP.search(cell) and not _DECIMAL.fullmatch(cell)]
    if sum(bool(_JOINED_WORDS.fullmatch(cell)) for cell in cells) > len(cells) / 2:
        return None
    if sum(not _BARE_IDS.fullmatch(cell) for cell in spaced) > len(cells) / 2:
        return False
    if len(others) < len(cells):
        return True
    if not spaced or not all(map(_BARE_IDS.fullmatch, spaced)):
        return False
    lengths = {len(_GAP.split(cell)) for cell in cells}
    return (
        len(lengths) > 1 and max(lengths) > 2 and not all(map(_GROUPED.fullmatch, cells))
    ) or None


def lists_ids(cells: Sequence[str]) -> bool:
    """Stricter than `holds_lists`, for a column whose name promises nothing.

    >>> [lists_ids(cells) for cells in (["[]", "['7', '8', '9']"], ["[2, 3]"], ["12 16, 2012"])]
    [True, False, False]
    """
    inside = [re.sub(r"""[\[\]'"]""", "", cell).strip() for cell in cells]
    if not all(_BARE_IDS.fullmatch(cell) for cell in inside if cell):
        return False
    longest = max((len(_GAP.split(cell)) for cell in inside), default=0)
    return longest > (2 if any(cell.startswith("[") for cell in cells) else 3)


def is_bracketed(column: pa.ChunkedArray) -> Mask:
    return np.asarray(pc.match_substring_regex(trimmed(column), _WRAPPED))


def is_broken(column: pa.ChunkedArray) -> Mask:
    """Which lists lack their end or, as NumPy prints long ones, their middle; or hold lists."""
    column = trimmed(column)
    is_open = ~np.asarray(pc.match_substring_regex(column, _CLOSED))
    is_odd = np.asarray(pc.match_substring_regex(column, _NESTED_OR_ELIDED))
    return np.asarray(np.asarray(pc.starts_with(column, "[")) & is_open | is_odd)


def split_lists(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Ints]:
    """All cells' entries in a row, and how many each cell has."""
    column, has_brackets = trimmed(column), is_bracketed(column).any()
    if has_brackets and any_match(column, "['\"(]"):
        kind = pa.list_(pa.string())
        chunks = (pa.array(map(entries_of, chunk.to_pylist()), kind) for chunk in column.chunks)
        lists = pa.chunked_array(chunks, kind)
    else:
        if has_brackets:
            column = pc.replace_substring_regex(column, r"^[\[{]\s*|[\s,]*[\]}]$", "")
        column = pc.if_else(pc.equal(column, ""), None, column)
        separator = next((own for own in _SEPARATORS if any_match(column, re.escape(own))), None)
        lists = (
            pc.split_pattern(column, separator) if separator else pc.ascii_split_whitespace(column)
        )
    entries = pc.list_flatten(lists)
    if any_match(column, r"\d\.(?:\W|$)"):
        # NumPy writes 12.0 as `12.`.
        entries = pc.replace_substring_regex(entries, r"^\s*(-?\d+)\.$", r"\1")
    return entries, np.asarray(pc.fill_null(pc.list_value_length(lists), 0), np.int64)


def entries_of(cell: str) -> list[str]:
    found = _ENTRY.findall(cell)
    return [bare or _unquoted(quoted) for quoted, bare in found if bare or quoted]


def _unquoted(literal: str) -> str:
    if "\\" in literal:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return without_surrogates(parse(literal))
    return literal[1:-1]
