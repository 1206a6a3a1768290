"""Compiling LaTeX tables, and reading their cells."""

import re
import shutil
import subprocess

import pytest

needs_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")

_PAPER = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}%s\end{document}"
_FAULT = re.compile(r"^!.*|^Overfull.*|.*Float too large.*|^Missing character.*", re.MULTILINE)


def faults(tables, folder):
    """What pdflatex finds wrong with these files, in a two-column paper."""
    texts = [table.read_text(encoding="utf-8") for table in tables]
    assert texts
    assert not any(re.search(r"&.*\\begin|\\begin.*&", text) for text in texts)
    # LaTeX holds back at most 52 floats, and no text here lets them out.
    (folder / "paper.tex").write_text(_PAPER % r"\clearpage".join(texts), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    ended = subprocess.run(command, cwd=folder, capture_output=True, check=False, timeout=120)
    found = _FAULT.findall((folder / "paper.log").read_text(encoding="latin-1"))
    return found or ["pdflatex failed"] * bool(ended.returncode)


def spans(latex):
    """The headings that cover several columns, in all panels."""
    return re.findall(r"\\multicolumn\{\d+\}\{c\}\{([^}]+)\}", latex)


def cells(latex):
    """Of each row, without the commands around their text."""
    plain = latex.replace(r"\rlap{$^\dagger$}", "†").replace(r"\rlap{$^\ddagger$}", "‡")
    plain = re.sub(r"\\multicolumn\{\d+\}\{.\}|\\(textbf|emph|scriptsize )|[{}$]", "", plain)
    rows = (line.removesuffix(r" \\") for line in plain.splitlines() if line.endswith(r" \\"))
    return [[cell.strip() for cell in row.split(" & ")] for row in rows]
