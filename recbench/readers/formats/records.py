"""Records as JSON or as Python literals, which are parsed and never run."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from recbench.core.errors import InputError
from recbench.readers.formats.layout import CountNames
from recbench.readers.formats.table import HEAD_ROWS, Account, Batch, Table, batch_of
from recbench.readers.formats.text import lines_of
from recbench.readers.formats.values import without_surrogates

# Numbers stay text, so that a long id loses no digit.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
# Not any brace: an id may be {a GUID in braces}.
_START = re.compile(r"""\s*\[?\s*(\{\s*(u?["']|\d+: |$)|(?<=\[)\s*(\[|$))""")
_START_WITHIN = 2
_KEYS_NAMED = 100

Record = dict[Any, Any]
Numbered = tuple[Sequence[int], list[Record]]


class Records(Table):
    def __init__(self, account: Account, groups: Iterator[Numbered], keeps_lists: bool) -> None:
        self.account, self._as_text = account, _as_text if keeps_lists else _as_flat_text
        first = next(groups)
        self._groups = chain([first], groups)
        # Records may leave keys out, so the names come from a whole group.
        keys = list(dict.fromkeys(chain.from_iterable(first[1])))
        self.header = [key for key in keys if isinstance(key, str)]
        self._keys = self.header or keys
        self.width = len(self._keys)
        if not self._keys:
            raise InputError(f"{account.source} looks like JSON, but holds no records.")
        if self.width <= _KEYS_NAMED:
            self.head = self._rows(first[1][:HEAD_ROWS], self._keys)

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        keys = [self._keys[place] for place in places]
        for numbers, records in self._groups:
            yield batch_of(numbers, self._rows(records, keys), len(keys))

    def _rows(self, records: list[Record], keys: Sequence[Any]) -> list[list[str]]:
        return [[self._as_text(record.get(key)) for key in keys] for record in records]


def find_records(
    source: str, blocks: Iterable[bytes], lines: list[str], named: CountNames, are_sequences: bool
) -> Records | None:
    """A record on each line, or one document. None if the first `lines` begin neither."""
    filled = list(filter(str.strip, lines))
    if not any(map(_START.match, filled[:_START_WITHIN])):
        return None
    of_users = named(["user"]) > 0
    is_array, is_alone = filled[0].lstrip()[0] == "[", len(filled) == 1
    if not is_array and not is_alone and any(line.lstrip()[0] == "{" for line in filled[1:2]):
        account = Account(source, "JSON lines")
        return Records(account, _by_line(blocks, account), of_users)
    text = b"".join(blocks).decode()
    account, document = Account(source, "JSON lines"), _parsed(text.strip())
    if not is_array and (document is None or _is_record(document, named)):
        if document is not None and not is_alone:
            text = json.dumps(document) + "\n"
        elif document is None and not any(line[0] == "{" for line in filled[1:]):
            raise _not_json(source, text)
        return Records(account, _by_line([text.encode()], account), of_users)
    if document is None:
        raise _not_json(source, text)
    account = Account(source, "JSON", "row")
    if is_array and document and all(isinstance(each, list) for each in document):
        records = _records_of_arrays(document, named, are_sequences, account)
    else:
        records = _records_in(document, named, of_users, are_sequences)
    if odd := [at for at, record in enumerate(records, 1) if not isinstance(record, dict)]:
        account.leave_out(odd, "not a record", "bad", str(records[odd[0] - 1]))
    numbered = {at: record for at, record in enumerate(records, 1) if isinstance(record, dict)}
    return Records(account, iter([(list(numbered), list(numbered.values()))]), of_users)


def _by_line(blocks: Iterable[bytes], account: Account) -> Iterator[Numbered]:
    number = 0
    for block in blocks:
        numbers, records = [], []
        with warnings.catch_warnings(action="ignore"):
            for line in map(str.strip, lines_of(block)):
                number += 1
                if not line:
                    account.leave_out([number], "blank", "layout")
                elif isinstance(record := _parsed(line), dict):
                    numbers.append(number)
                    records.append(record)
                    if line.startswith(("{'", "{u'")):
                        account.form = "Python literals, one on each line"
                else:
                    account.leave_out([number], "not a whole record", "bad", line)
        yield numbers, records


def _parsed(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError):
        if not re.match(r"\[?\s*\{\s*(u?'|\d)", text):
            return None
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None


def _not_json(source: str, text: str) -> InputError:
    fault = "it is nested too deeply"
    try:
        _JSON.decode(text)
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}: {error.msg}"
    except RecursionError:
        pass
    return InputError(f"{source} is cut-off or damaged JSON ({fault}).")


def _is_record(document: Any, named: CountNames) -> bool:
    if not isinstance(document, dict):
        return False
    is_plain = any(not isinstance(value, list | dict) for value in document.values())
    return is_plain and named(_first_keys(document)) > 0


def _records_of_arrays(
    arrays: list[list[Any]], named: CountNames, are_sequences: bool, account: Account
) -> list[Any]:
    """Rows of a table; or else each user's items, perhaps with the user in front."""
    if named([str(name) for name in arrays[0][:_KEYS_NAMED]]) > 1:
        return [dict(zip(map(str, arrays[0]), row, strict=False)) for row in arrays[1:]]
    widths = Counter(map(len, arrays))
    is_ragged = len(widths) > 2 and max(widths.values()) < 0.9 * len(arrays)
    if not (are_sequences or is_ragged):
        return [dict(enumerate(row)) for row in arrays]
    if all(arrays) and _start_with_users(arrays):
        return [{"user": user, "item_ids": items} for user, *items in arrays]
    account.remarks.append(
        f"Each list of {account.source} is taken for the items of one user, numbered from 0. If "
        'it starts with its user, save it as {"USER": [ITEMS]}.'
    )
    return [{"user": at, "item_ids": items} for at, items in enumerate(arrays)]


def _start_with_users(arrays: list[list[Any]]) -> bool:
    """The first ids count up, or begin with a letter that no other id does."""
    firsts = [str(row[0]) for row in arrays]
    counts_up = any(firsts == [str(at + n) for n in range(len(firsts))] for at in (0, 1))
    letters = {first[:1] for first in firsts}
    others = (str(item)[:1] for row in arrays for item in row[1:])
    is_apart = len(letters) == 1 and firsts[0][:1].isalpha() and letters.isdisjoint(others)
    return len(firsts) > 2 and (counts_up or is_apart)


def _records_in(document: Any, named: CountNames, of_users: bool, are_sequences: bool) -> list[Any]:
    """Of an array, of the forms that pandas writes, or of an object whose keys are ids."""
    if not isinstance(document, dict):
        return list(document)
    values = list(document.values())
    if isinstance(rows := document.get("data"), list):
        names = document.get("columns")
        is_split = isinstance(names, list) and all(isinstance(row, list) for row in rows)
        return (
            [dict(zip(map(str, names or ()), row, strict=False)) for row in rows]
            if is_split
            else rows
        )
    # Words for keys, and lists of one length, are rather columns than users.
    is_even = all(isinstance(own, list) and len(own) == len(values[0]) for own in values)
    has_words = not any(re.search(r"\d", key) for key in _first_keys(document))
    is_table = of_users and not are_sequences and is_even and has_words and len(values) > 1
    if is_table or named(_first_keys(document)) > 1:
        columns = [own if isinstance(own, dict) else dict(enumerate(own)) for own in values]
        labels = dict.fromkeys(chain.from_iterable(columns))
        return [dict(zip(document, (own.get(at) for own in columns), strict=True)) for at in labels]
    key, rest = ("user", "items") if of_users else ("item", "title")
    keyed = []
    for name, value in document.items():
        has_records = isinstance(value, list) and value and isinstance(value[0], dict)
        for own in value if has_records else [value]:
            keyed.append((name, own if isinstance(own, dict) else {rest: own}))
    # pandas's orient="index" has row numbers as keys, and the user inside.
    inside = _first_keys(keyed[0][1]) if keyed else []
    is_index = of_users and named([*inside, key]) == named(inside)
    return [record if is_index else {key: name} | record for name, record in keyed]


def _first_keys(record: Record) -> list[str]:
    return list(map(str, islice(record, _KEYS_NAMED)))


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = "" if value is None else str(value)
    return text if text.isascii() else without_surrogates(text)


def _as_flat_text(value: Any) -> str:
    """A list, such as a path of categories, becomes its distinct entries."""
    if isinstance(value, list):
        flat = chain.from_iterable(each if isinstance(each, list) else [each] for each in value)
        value = ", ".join(dict.fromkeys(map(str, flat)))
    return _as_text(value)
