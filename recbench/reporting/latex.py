"""A table for a paper. It needs the package booktabs."""

import re

from recbench.reporting.blocks import Cell, Table

_ESCAPES = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        **{char: f"{{{char}}}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "Δ": r"$\Delta$",
        "−": "$-$",
        "→": r"$\to$",
        "“": "``",
        "”": "''",
        "\n": " ",
    }
)
_NEGATIVE = re.compile(r"(?<![\w)])-(?=\d)")


def to_latex(table: Table, label: str) -> str:
    width = len(table.sides)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\footnotesize",
        rf"\caption{{{_text(table.title)}. {_text(table.caption)}}}",
        rf"\label{{tab:{label}}}\smallskip",
        rf"\begin{{tabular}}{{{table.sides}}}",
        r"\toprule",
        " & ".join(map(_text, table.headings)) + r" \\",
    ]
    for heading, own in table.cells.items():
        lines.append(r"\midrule")
        if heading:
            lines.append(rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_text(heading)}}}}} \\")
        lines += [" & ".join(map(_cell, line, table.sides)) + r" \\" for line in own]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])


def _cell(cell: Cell, side: str) -> str:
    text = rf"\textbf{{{_text(cell.text)}}}" if cell.is_strong else _text(cell.text)
    if not cell.below:
        return text
    stacked = r" \\ ".join([text, *(rf"{{\scriptsize {_text(line)}}}" for line in cell.below)])
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"


def _text(text: str) -> str:
    return _NEGATIVE.sub("−", text).translate(_ESCAPES)
