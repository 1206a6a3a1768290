"""Any table, however wide, long or oddly named, as LaTeX for a two-column page."""

import re
import string
from collections import Counter

import pytest

from recbench.reporting.blocks import Cell, Table
from recbench.reporting.latex import to_latex
from support.latex import cells, faults, needs_pdflatex

EVERY_CHARACTER = "".join(map(chr, [*range(0x250), *range(0x370, 0x400), *range(0x2010, 0x2030)]))
EVERY_CHARACTER += "映画😀\ud800→↓≤≥"


def study(models, leaks, metrics, name="model {}"):
    """Each of its cells is unlike any other."""
    numbers = (f"{n / 10_000:.4f}" for n in range(10_000))

    def figures():
        for _ in range(metrics):
            yield from (next(numbers), next(numbers), f"-{next(numbers)}†")
            yield f"[-{next(numbers)}, -{next(numbers)}]*"

    def lines(model):
        return [[name.format(model), "all", *figures()], ["", "would-be-seen", *figures()]]

    groups = {f"leak {n}": [x for m in range(models) for x in lines(m)] for n in range(leaks)}
    headings = ["Model", "Rows", *["Clean", "Dirty", "Δ", "95% CI"] * metrics]
    spans = [("", 2), *((f"metric {n}", 4) for n in range(metrics))]
    return Table("Study", "A caption. " * 40, headings, groups, "ll", spans)


def repeated(char, is_strong):
    """As many columns as fit, so that too low a width for the character shows."""
    line = [Cell(char * 9, is_strong=is_strong)] * 14
    return Table("Widths", "", [], {"": [line]})


def test_small_print_gets_rows_of_its_own_and_text_stays_text():
    line = [Cell(r"a_b & \input{x}", ("[1]",)), Cell("-0.5", ("5% → x-1--", "é映"), is_strong=True)]
    text = to_latex(Table("Δ #1", "", ["*", "All"], {"$": [line]}), "label", "Noted.")
    assert text.splitlines()[text.splitlines().index(r"\toprule") :] == [
        r"\toprule",
        r"{}* & All \\",
        r"\midrule",
        r"\multicolumn{2}{l}{\emph{$\$$}} \\",
        r"a\_b \& \textbackslash{}input\{x\} & \textbf{$-$0.5} \\",
        r"\scriptsize [1] & \scriptsize 5\% $\to$ x-1-{}- \\",
        r" & \scriptsize é[U+6620] \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\par\smallskip Noted.\par",
        r"\end{table}",
    ]
    assert r"\caption{$\Delta$ \#1.}" in text


@pytest.mark.parametrize(("models", "leaks", "metrics"), [(3, 1, 2), (5, 6, 5), (40, 1, 1)])
def test_a_table_that_is_split_loses_nothing_and_names_every_line(models, leaks, metrics):
    text = to_latex(study(models, leaks, metrics), "study")
    numbers = Counter(re.findall(r"0\.\d{4}", text))
    assert len(numbers) == numbers.total() == models * leaks * 2 * metrics * 5
    for panel in text.split(r"\begin{tabular}")[1:]:
        spans, headings, group, first, *_, last = cells(panel)
        assert headings == [
            "Model",
            "Rows",
            *["Clean", "Dirty", r"\Delta", r"95\% CI"] * len(spans[1:]),
        ]
        assert (group[0][:4], first[0][:5], last[1]) == ("leak", "model", "would-be-seen")
    labels = re.findall(r"\\label\{.*", text)
    assert len(set(labels)) == len(labels) == text.count("continued from") + 1
    assert (text.count(r"\begin{tabular}") == 1) == (models == 3)


def test_a_line_stands_only_in_the_panels_where_it_has_figures():
    lines = [["like", *["0.123456789"] * 7, *[""] * 7], ["topn", *[""] * 7, *["0.123456789"] * 7]]
    text = to_latex(Table("Mixed", "", [], {"": lines}), "mixed")
    assert cells(text) == [[name, *["0.123456789"] * 7] for name in ("like", "topn")]


@needs_pdflatex
def test_any_table_compiles_and_fits_a_two_column_page(tmp_path):
    long, path = "a long name (with options=1) " * 8, "/a/Folder_WITH_no_end" * 9
    odd = [EVERY_CHARACTER[at : at + 30] for at in range(0, len(EVERY_CHARACTER), 30)]
    figure = Cell("+0.1234", ("-0.1234 to +0.1234*", "0.1234 → 0.1234", "detects 0.1234"), True)
    tables = [
        study(5, 6, 5),
        study(40, 1, 1),
        study(2, 2, 2, name=long),
        Table("Tall", "", [], {f"leak {n}": [["m", *[figure] * 7]] * 9 for n in range(4)}),
        Table("Narrow", long * 3, ["n"], {"": [[str(n)] for n in range(70)]}),
        Table(path, path, [path] * 6, {path: [[path] * 6]}, "l", [("", 1), ("W" * 99, 5)]),
        Table("Odd", EVERY_CHARACTER[:400], [], {t: [[t, Cell(t, (t,), True)]] for t in odd}),
        Table("Starts", "", [], {"": [["[1]", "1"], ["*", "2"], ["[2pt]", "3"]]}),
        *(repeated(c, bold) for c in string.printable.strip() + "Δ−→Æß…" for bold in (False, True)),
    ]
    for at, table in enumerate(tables):
        text = to_latex(table, str(at), f"Backbone: {path}." * (at < 8))
        (tmp_path / f"{at}.table").write_text(text, encoding="utf-8")
    assert faults(tmp_path.glob("*.table"), tmp_path) == []
