"""What a view is made of. A view is a `Section`, whose heading is its title.

`to_terminal`, `to_html` and `to_latex` lay blocks out. All text in a block is plain: none of them
reads it as markup.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from recbench.reporting.figures.canvas import Canvas

Block: TypeAlias = "Section | Text | KeyValues | Table | Figure"
Place: TypeAlias = tuple[str, "Cell | str"]
"""A line of a table: the heading that it stands under, and its name."""


@dataclass(frozen=True)
class Text:
    """A paragraph. An aside is faint, an item has a bullet, and code keeps its line breaks."""

    text: str
    style: Literal["plain", "strong", "aside", "item", "code"] = "plain"


@dataclass(frozen=True)
class KeyValues:
    """Named values, one a line. Those that are None are left out.

    A value may be a `Text`, which a page shows as code, or a tuple of them.
    """

    pairs: Mapping[str, object] | Sequence[tuple[str, object]]

    @property
    def lines(self) -> list[tuple[str, tuple[Text, ...] | str]]:
        pairs = self.pairs.items() if isinstance(self.pairs, Mapping) else self.pairs
        return [(key, _spans(value)) for key, value in pairs if value is not None]


@dataclass(frozen=True)
class Cell:
    text: str = ""
    below: tuple[str, ...] = ()
    """Lines of small print."""
    is_strong: bool = False


class Groups(dict[str, list[Sequence[Cell | str]]]):
    """A table's `groups`, filled by `groups[heading].append(line)`."""

    def __missing__(self, heading: str) -> list[Sequence[Cell | str]]:
        return self.setdefault(heading, [])


@dataclass(frozen=True)
class Table:
    """Its title, caption and headings may each be empty. With a title, it gets a LaTeX file."""

    title: str
    caption: str
    headings: Sequence[str]
    groups: Mapping[str, Sequence[Sequence[Cell | str]]]
    """Lines under their heading, which may be empty. Each line's first cell names it, or is empty
    to go on with the line above."""
    align: str = "l"
    """`l` or `r` for the first columns. The others are aligned right."""
    spans: Sequence[tuple[str, int]] = ()
    """A row above the headings: texts, each with the number of columns that it covers."""
    name: str = ""
    """Of its LaTeX file, if that is not to follow the title."""

    @property
    def cells(self) -> dict[str, list[list[Cell]]]:
        return {
            heading: [[Cell(c) if isinstance(c, str) else c for c in line] for line in lines]
            for heading, lines in self.groups.items()
            if lines
        }

    @property
    def sides(self) -> str:
        """`l` or `r` for every column."""
        widths = (len(line) for lines in self.groups.values() for line in lines)
        return self.align.ljust(max(widths, default=0), "r")


@dataclass(frozen=True)
class Figure:
    """Only a page shows it, and only then is it drawn."""

    name: str
    caption: str
    draw: Callable[[Canvas], None]
    has_narrow: bool = True
    """Without a narrow form, the wide one scrolls on a phone."""


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which may be empty. A section with nothing in it is left out.

    In a terminal it starts after a blank line. Its style matters on a page alone: `folded` and
    `unfolded` open at a click, a `verdict` stands out, a `card` has a rule above it, and `arms`
    sets a clean and a dirty section side by side.
    """

    heading: str
    blocks: Sequence[Block] = ()
    style: Literal["plain", "folded", "unfolded", "verdict", "card", "arms"] = "plain"


def crossed(
    title: str, caption: str, corner: str, cells: Sequence[tuple[Place, str, Cell | str]]
) -> Table:
    """A table of cells, each with its line and its column. Both stand in order of first mention."""
    columns, groups = dict.fromkeys(column for _, column, _ in cells), Groups()
    filled = {(place, column): cell for place, column, cell in cells}
    for heading, name in dict.fromkeys(place for place, _ in filled):
        groups[heading].append([name, *(filled.get(((heading, name), c), "") for c in columns)])
    return Table(title, caption, [corner, *columns], groups)


def closing(verdict: Sequence[str], notes: Iterable[str]) -> list[Section]:
    """A verdict, whose first sentence is strong, and its notes. A page opens with them."""
    sentences = [Text(verdict[0], "strong"), *map(Text, verdict[1:])]
    return [Section("", sentences, style="verdict"), Section("", asides(notes))]


def gallery(heading: str, about: str, cards: Mapping[str, Sequence[Section]]) -> Section:
    """Sets of cards under their names. Only the first is open."""
    if not (sets := [folded(name, *own) for name, own in cards.items()]):
        return Section(heading)
    return Section(heading, [Text(about, "aside"), replace(sets[0], style="unfolded"), *sets[1:]])


def asides(texts: Iterable[str]) -> list[Text]:
    return [Text(text, "aside") for text in texts]


def folded(heading: str, *blocks: Block) -> Section:
    return Section(heading, blocks, style="folded")


def fold_rest(tables: Iterable[Table]) -> list[Block]:
    """The first table that has lines, and then the others, folded."""
    filled = (table for table in tables if table.cells)
    return [folded(table.title, table) if at else table for at, table in enumerate(filled)]


def shown(section: Section) -> Section:
    """Without its empty blocks."""
    blocks = (shown(each) if isinstance(each, Section) else each for each in section.blocks)
    return replace(section, blocks=list(filter(_has_content, blocks)))


def walk(section: Section) -> Iterator[Block]:
    """All blocks within a section that is `shown`, in reading order."""
    for block in section.blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block)


def _has_content(block: Block) -> bool:
    match block:
        case Section(blocks=parts) | Text(text=parts) | Table(cells=parts) | KeyValues(lines=parts):
            return bool(parts)
    return True


def _spans(value: object) -> tuple[Text, ...] | str:
    parts = value if isinstance(value, tuple) else (value,)
    return parts if parts and all(isinstance(part, Text) for part in parts) else str(value)
