"""A table for a two-column paper, with plain cells. It needs the package booktabs."""

from collections.abc import Iterator
from itertools import accumulate

from recbench.core.grouping import group_by
from recbench.reporting.blocks import Table
from recbench.reporting.latex_layout import FONT_SIZE, ROW_HEIGHT, Line, Panel, Rows, fitted
from recbench.reporting.latex_text import escaped, paragraph


def to_latex(table: Table, label: str, note: str = "") -> str:
    """One float, or as many as the table needs. The `note` stands at the foot of each."""
    caption = f"{table.title}. {table.caption}"
    floats, is_wide = fitted(table, caption, note)
    kind, lines = "table*" if is_wide else "table", [r"% Needs \usepackage{booktabs}."]
    for at, panels in enumerate(floats):
        continued = rf"{paragraph(table.title)}, continued from Table~\ref{{tab:{label}}}."
        lines += [
            rf"\begin{{{kind}}}",
            rf"\caption{{{continued if at else paragraph(caption)}}}",
            rf"\label{{tab:{label}{f':{at + 1}' if at else ''}}}",
            # Unlike \footnotesize, this takes the same room in every class.
            rf"\centering\fontsize{{{FONT_SIZE}}}{{{ROW_HEIGHT}}}\selectfont",
            r"\smallskip",
            "\n\\par\\bigskip\n".join("\n".join(_tabular(panel)) for panel in panels),
            *[rf"\par\smallskip {paragraph(note)}\par"] * bool(note),
            rf"\end{{{kind}}}",
        ]
    return "\n".join([*lines, ""])


def _tabular(panel: Panel) -> Iterator[str]:
    yield rf"\setlength{{\tabcolsep}}{{{int(10 * panel.padding) / 10:g}pt}}"
    yield rf"\begin{{tabular}}{{{panel.sides}}}"
    yield r"\toprule"
    yield from _spans(panel)
    yield from _rows(panel.headings)
    for group, entries in group_by(panel.entries, lambda entry: entry.group).items():
        yield r"\midrule"
        for text in panel.heading_of(group):
            yield rf"\multicolumn{{{len(panel.sides)}}}{{l}}{{\emph{{{escaped(text)}}}}} \\"
        for at, entry in enumerate(entries):
            yield from [r"\addlinespace[3pt]"] * bool(at and panel.is_spaced)
            yield from _rows(entry.rows)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _spans(panel: Panel) -> Iterator[str]:
    covered = [columns for _, columns in panel.spans]
    for texts in panel.span_rows:
        pairs = zip(covered, map(escaped, texts), strict=True)
        yield " & ".join(rf"\multicolumn{{{n}}}{{c}}{{{text}}}" for n, text in pairs) + r" \\"
    if panel.spans:
        ends = zip(panel.spans, accumulate(covered), strict=True)
        yield " ".join(rf"\cmidrule(lr){{{end - n + 1}-{end}}}" for (text, n), end in ends if text)


def _rows(rows: Rows) -> Iterator[str]:
    for row in rows:
        text = " & ".join(map(_cell, row))
        # The end of the row above would take either for its own argument.
        yield "{}" * text.startswith(("[", "*")) + text + r" \\"


def _cell(line: Line) -> str:
    mark = line.text.removeprefix(line.unmarked)
    text = escaped(line.unmarked) + rf"\rlap{{{escaped(mark)}}}" * bool(mark)
    if text and line.is_strong:
        return rf"\textbf{{{text}}}"
    return rf"\scriptsize {text}" if text and line.is_small else text
