"""Redraw the tables and figures of the findings. docs/concepts/findings.md says how to use this."""

import argparse
from pathlib import Path

import recbench
from benchmarks.findings.figures import FIGURES
from benchmarks.findings.stored import store
from benchmarks.findings.tables import with_tables
from recbench.reporting.figures.canvas import image_of

DOCS = Path(__file__).resolve().parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="First store these studies or runs.")
    parser.add_argument("--workspace", type=Path, help="The folder in which they ran.")
    asked = parser.parse_args()
    try:
        outcomes = [recbench.load(each, workspace=asked.workspace) for each in asked.sources]
    except recbench.InputError as error:
        parser.error(str(error))
    for outcome in outcomes:
        store(outcome)
    for page in DOCS.rglob("*.md"):
        page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    for name, draw in FIGURES.items():
        (DOCS / "figures" / f"{name}.svg").write_bytes(image_of(draw, "svg")[0])


if __name__ == "__main__":
    main()
