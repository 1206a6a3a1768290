"""From a title as a language model writes it to the item that it names."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from recbench.backbones.language_model import without_thoughts

_NUMBER = re.compile(r"[\s#*_]*(?:\d{1,3}(?:[.)](?!\d)|[.)](?=\d{4})|:(?=\s)| -(?=\s))|\[\d+\])")
_BULLET = re.compile(r"\s*[-*+•]\s")
_SET_OFF = re.compile(r"""[\s*_]*(?:\*(.+?)\*|_(.+?)_|"(.+?)"|“(.+?)”)""")
_YEAR = re.compile(
    r"[(\[]\s*((?:18|19|20)\d\d)\s*(?:[,;][^)\]]*)?[)\]]|(?:,| -) ((?:19|20)\d\d)\W*$"
)
_ASIDE = re.compile(r"\((?:a\.?k\.?a\.? )?([^()]*)\)")
_INSTALMENT = re.compile(r"(^|#|\b(part|vol|volume|book|season|no)\W+)(\d+|[iv]+)$")
_SUBTITLE = re.compile(r"(?:,? or)?: | [-\N{EN DASH}\N{EM DASH}] ")
_ARTICLES = "the|an?|l[aeo]s?|l'|il|i|gli|el|un[ae]?|der|die|das|eine?|de[nt]?|het|en|os?|as"
_TRAILING_ARTICLE = re.compile(rf"^(.+), ({_ARTICLES})(?=\W*$|:)")
_LEADING_ARTICLE = re.compile(r"^\W*(?:the|an?) ")
_NUMERALS = {
    word: str(number)
    for words in (
        "one two three four five six seven eight nine ten eleven twelve thirteen",
        "i ii iii iv v vi vii viii ix",
    )
    for number, word in enumerate(words.split(), 1)
}
# Sources disagree on a film's year by this much: its festival, or its release abroad.
_YEARS_APART = 1


@dataclass(frozen=True)
class _Title:
    whole: str
    name: str
    """Without what stands in parentheses."""
    others: tuple[str, ...]
    """Other names of the same work: those in parentheses, and the name without its article."""
    parts: tuple[str, ...]
    """Too little to name a work without its year: a title without its subtitle, or the reverse."""
    year: int | None
    is_instalment: bool = False
    """Then no part of it names the same work."""


class Titles:
    """Finds items by title. Spelling may differ, but never a word: nothing is matched by likeness.

    Of items that a title fits equally well, the first in `titles` is taken.

    >>> titles = Titles({"1": "Toy Story (1995)", "2571": "Matrix, The (1999)"})
    >>> titles.read("Here you are:\\n1. **The Matrix**\\n2. Toy Story 2")
    ['2571', None]
    """

    def __init__(self, titles: Mapping[str, str]) -> None:
        self._years: dict[str, int | None] = {}
        self._named: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for item, text in titles.items():
            title = _parsed(text)
            self._years[item] = title.year
            names = {("whole", title.whole), ("name", title.name)}
            names |= {("other", other) for other in title.others}
            for name in names | {("part", part) for part in title.parts}:
                self._named[name].append(item)

    def read(self, reply: str) -> list[str | None]:
        """The item of each entry of a list, and None for an entry that names none."""
        return [self.find(entry) for entry in _entries(reply)]

    def find(self, text: str) -> str | None:
        """The item that one line names. It may have a number, a bullet, quotes and a remark."""
        found = (self._find(_parsed(reading)) for reading in _readings(text))
        return next((item for item in found if item is not None), None)

    def _find(self, title: _Title) -> str | None:
        spellings = ("whole", title.whole), ("name", title.name), ("other", title.name)
        for spelling in spellings:
            apart = {item: self._apart(item, title) for item in self._named.get(spelling, ())}
            if near := [item for item in apart if apart[item] <= _YEARS_APART]:
                return min(near, key=apart.__getitem__)
        if title.year is None:
            return None
        shorter = title.others + (() if title.is_instalment else title.parts)
        loose = [("part", title.name), *(("name", each) for each in shorter)]
        items = {item for spelling in loose for item in self._named.get(spelling, ())}
        of_that_year = [item for item in items if self._years[item] == title.year]
        return of_that_year[0] if len(of_that_year) == 1 else None

    def _apart(self, item: str, title: _Title) -> int:
        year = self._years[item]
        return 0 if year is None or title.year is None else abs(year - title.year)


def _entries(reply: str) -> list[str]:
    """Beside numbered lines, or else bulleted ones, all others are talk."""
    lines = [line for line in without_thoughts(reply).splitlines() if line.strip()]
    for marker in (_NUMBER, _BULLET):
        if marked := [line for line in lines if marker.match(line)]:
            return marked
    return [line for line in lines if not line.rstrip().endswith(":")]


def _readings(line: str) -> Iterator[str]:
    marker = _NUMBER.match(line) or _BULLET.match(line)
    entry = line[marker.end() :] if marker else line
    yield entry
    # Quotes or emphasis part a title from a remark. A bare number after them is a sequel's.
    if (set_off := _SET_OFF.match(entry)) and not re.match(r"\W*\d\b", entry[set_off.end() :]):
        years = (_YEAR.search(text) for text in (set_off[0], entry))
        yield set_off[0] + next((year[0] for year in years if year), "")
    if marker and marker[0].endswith(":"):
        yield line


def _parsed(text: str) -> _Title:
    text, year = _unaccented(text), None
    if (dated := _YEAR.search(text)) and re.search(r"[^\s*_\"]", text[: dated.start()]):
        text, year = text[: dated.start()], int(dated[1] or dated[2])
    asides = _ASIDE.findall(text)
    name = _in_order(_ASIDE.sub(" ", text).strip() or text)
    whole = _key(" ".join([name, *map(_in_order, asides)]))
    if any(map(_INSTALMENT.search, asides)):
        # "(Part 2)" is no other name: it tells two works apart.
        return _Title(whole, whole, (), (), year)
    others = [*map(_in_order, asides), _LEADING_ARTICLE.sub("", name)]
    parts = _SUBTITLE.split(name)
    is_instalment = any(map(_INSTALMENT.search, parts))
    return _Title(whole, _key(name), _keys(others), _keys(parts), year, is_instalment)


def _unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFKD", html.unescape(text).casefold().replace("½", " 1/2"))
    plain = re.sub("[\u0300-\u036f]", "", letters)
    return plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _in_order(name: str) -> str:
    return _TRAILING_ARTICLE.sub(r"\2 \1", name.strip(" *_"))


def _key(name: str) -> str:
    plain = re.sub("['.]", "", name).replace("&", " and ").replace(" + ", " and ")
    words = re.findall(r"(?:[^\W_]|[^\x00-\u036f\u2000-\u2bff])+", plain)
    return "".join(_NUMERALS.get(word, word) for word in words) or name.strip()


def _keys(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(key for key in map(_key, names) if key)
