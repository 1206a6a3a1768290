import io

from rich.console import Console

from recbench.reporting.blocks import (
    Cell,
    Figure,
    KeyValues,
    Section,
    Table,
    Text,
    crossed,
    folded,
)
from recbench.reporting.console import to_terminal
from recbench.reporting.html import to_html

MARKUP = "[bold]<i>:smile:"


def printed(view, width=80):
    screen = io.StringIO()
    to_terminal(view, Console(file=screen, width=width))
    return [line.rstrip() for line in screen.getvalue().splitlines()]


def test_a_terminal_table_is_compact_and_never_cut_short():
    table = Table("", "Noted.", ["rows", "n", "clean"], {"AUC": [["all", "100", Cell("0.639")]]})
    view = Section("Title", [KeyValues({"Run": "seed 0", "Gone": None}), table])
    lines = ["rows   n clean", "─" * 14, "AUC", " all 100 0.639", "Noted."]
    assert printed(view) == ["", "Title", "Run         seed 0", "", *lines]
    assert printed(view, width=8)[-5:] == lines


def test_only_a_page_draws_figures_and_no_empty_section_is_shown():
    figure = Figure("plot", "Drawn.", lambda canvas: canvas.panels(["A panel"], 1, 1))
    empty = folded("Empty", Text(""), Table("", "", ["n"], {"": []}))
    view = Section("Title", [Section("Filled", [Text("Said."), figure]), empty])
    assert printed(view) == ["", "Title", "", "Filled", "Said."]
    page = to_html(view)
    assert all(text in page for text in ("<h2>Filled", "Said.", "Drawn.", "<source"))
    assert "Empty" not in page


def test_a_crossed_table_leaves_missing_cells_blank():
    cells = [(("g", "a"), "x", "1"), (("h", "a"), "y", "2"), (("g", "b"), "y", "3")]
    table = crossed("", "", "name", cells)
    assert table.headings == ["name", "x", "y"]
    assert table.groups == {"g": [["a", "1", ""], ["b", "", "3"]], "h": [["a", "", "2"]]}


def test_text_stays_text_in_every_place():
    table = Table(MARKUP, MARKUP, [MARKUP], {MARKUP: [[Cell(MARKUP, (MARKUP,))]]})
    pairs = KeyValues([(MARKUP, MARKUP), ("code", Text(MARKUP))])
    texts = [Text(MARKUP, "code"), Text(f"{MARKUP}\x1b[2J")]
    view = Section(MARKUP, [Section("Inner", [table, pairs, *texts])])
    text, page = "\n".join(printed(view)), to_html(view)
    assert text.count(MARKUP) == 12
    assert "\x1b" not in text
    assert "<i>" not in page
    assert page.count("[bold]&lt;i&gt;:smile:") >= 12
