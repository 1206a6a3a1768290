"""Plain text for pdflatex: how it is written, and how much room it takes."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

_GREEK = {char: unicodedata.name(char).split()[-1].lower() for char in "αβγδεζηθικμνξπρστυφχψω"}
_IN_MATH = {char: f"\\{name}" for char, name in (_GREEK | {"λ": "lambda", "Δ": "Delta"}).items()}
_IN_MATH |= {"−": "-", "→": r"\to", "×": r"\times", "±": r"\pm", "≤": r"\le", "≥": r"\ge"}
_IN_MATH |= {"†": r"^\dagger", "‡": r"^\ddagger", "↓": r"\downarrow"}
_IN_MATH |= {"<": "<", ">": ">", "|": "|", "$": r"\$"}
_WRITTEN = {char: f"${command}$" for char, command in _IN_MATH.items()}
_WRITTEN |= {char: f"\\{char}" for char in "&%#_{}"}
_WRITTEN |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_WRITTEN |= {"“": "``", "”": "''", '"': "''", "`": "{}`", "\u2018": "{}`", "\u2019": "'"}
_WRITTEN |= {"\N{EN DASH}": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}"}
_ESCAPES = str.maketrans(_WRITTEN)
# What LaTeX's default fonts can set with no package. They lack the ogonek, for example.
_LETTERS = "ßæÆœŒøØłŁı"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_NEGATIVE = re.compile(r"(?<![\w)-])-(?=\d)")
_LONG_WORD = re.compile(r"\S{18}(?=\S{6})")
_BREAKS = re.compile(r"(?<=[ /])|(?<=\w-)(?=\w)")

# In points, for Computer Modern at 8 pt. Times and Libertine are narrower. None is too low.
_WIDTHS = {
    char: 8.5 * ems
    for chars, ems in {
        ".,:;'`il[]|": 0.28,
        " -!fj": 0.34,
        "()Irst": 0.42,
        "cez": 0.46,
        "0123456789ago*/_$": 0.5,
        "bdhknpquvxyJS†‡": 0.56,
        "ABCDEFGHKLNOPQRTUVXYZw+−<>=@&": 0.79,
        "m%#Δ": 0.84,
        "…": 1.4,
    }.items()
    for char in chars
}
_WIDEST = 8.5 * 1.03
_STRONG = 1.16


def settable(text: str) -> str:
    """On one line. A character that pdflatex cannot set gives way to its code point.

    >>> settable("Amélie 映 -1")
    'Amélie [U+6620] −1'
    """
    line = _NEGATIVE.sub("−", " ".join(unicodedata.normalize("NFC", text).split()))
    return "".join(char if _can_be_set(char) else f"[U+{ord(char):04X}]" for char in line)


def escaped(text: str) -> str:
    """Of text that is `settable`. None of it is read as markup, nor joined into a dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def paragraph(text: str) -> str:
    """Any text, for TeX to break into lines. It may also break a long word, such as a path."""
    pieces = _LONG_WORD.sub("\\g<0>\n", settable(text)).split("\n")
    return r"\hspace{0pt}".join(map(escaped, pieces))


def width(text: str, is_strong: bool = False) -> float:
    """In points, at most. Also for italics, if `is_strong`."""
    return sum(_WIDTHS.get(char, _WIDEST) for char in text) * (_STRONG if is_strong else 1)


def wrapped(text: str, room: float, longest_word: float, is_strong: bool = False) -> list[str]:
    """The `settable` lines of any text. A word passes `room`, but is cut at `longest_word`."""
    lines = [""]
    for word in _BREAKS.split(settable(text)):
        for piece in _cut(word, max(room, longest_word), is_strong):
            if lines[-1] and width((lines[-1] + piece).rstrip(), is_strong) > room:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _cut(word: str, room: float, is_strong: bool) -> Iterator[str]:
    piece = ""
    for char in word:
        if piece and char != " " and width(piece + char, is_strong) > room:
            yield piece
            piece = ""
        piece += char
    if piece:
        yield piece


@cache
def _can_be_set(char: str) -> bool:
    if " " <= char <= "~" or char in _WRITTEN or char in _LETTERS:
        return True
    parts = unicodedata.normalize("NFD", char)
    return char <= "ž" and len(parts) == 2 and parts[0].isascii() and parts[1] in _ACCENTS
