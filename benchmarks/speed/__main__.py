"""recbench against the usual tools. docs/concepts/performance.md has the method."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from importlib import import_module

from rich.console import Console
from rich.table import Table

from benchmarks.speed.timing import Row, Unavailable
from recbench.core.quiet import quiet_libraries

# Each is a module and its function, which gives a row.
COMPARISONS = {
    "pythia": ("scoring", "small_backbone"),
    "smollm": ("scoring", "larger_backbone"),
    "harness": ("harness", "both_backbones"),
    "candidates": ("scoring", "candidates"),
    "training": ("training", "lora"),
    "ranking": ("ranking", "full_ranking"),
    "bootstrap": ("bootstrap", "paired_draws"),
    "matmul": ("scoring", "share_of_matmul"),
    "llama-cpp": ("llama_cpp", "scoring"),
    "title-search": ("title_search", "top_ten"),
    "checkpointed-training": ("training", "checkpointed"),
    "sasrec-epoch": ("sasrec", "one_epoch"),
    "whole-run": ("whole_run", "itemknn"),
}


def measure(name: str) -> Row:
    print(f"Measuring {name}", file=sys.stderr)
    module, function = COMPARISONS[name]
    with redirect_stdout(sys.stderr), quiet_libraries():
        try:
            row = getattr(import_module(f"benchmarks.speed.{module}"), function)()
        except Unavailable as lack:
            row = Row(name, "", None, None, f"Not measured. {lack}")
    # A later row may stop the benchmark.
    print(f"{name}: {_figures(row)[0]} {_figures(row)[2]}. {row.detail}", file=sys.stderr)
    return row


def _figures(row: Row) -> tuple[str, str, str]:
    if row.ratio is None or row.goal is None:
        return "", "", "not measured"
    form = "{:.0%}" if row.is_share else "{:.1f}×"
    outcome = "met" if row.ratio >= row.goal else "missed"
    return form.format(row.ratio), form.format(row.goal), outcome


def print_table(rows: list[Row]) -> None:
    table = Table("Work", "Against", "Ratio", "Goal", "", box=None)
    for row in rows:
        table.add_row(row.name, row.against, *_figures(row))
    console = Console(markup=False, highlight=False)
    console.print(table, "")
    for row in rows:
        console.print(f"{row.name}: {row.detail}", style="dim")


def main() -> None:
    parser = argparse.ArgumentParser("./run bench", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help=f"of {', '.join(COMPARISONS)}")
    parser.add_argument("--json", action="store_true", help="print a list of name, ratio and goal")
    asked = parser.parse_args()
    if unknown := set(asked.only) - set(COMPARISONS):
        parser.error(f"{min(unknown)!r} is none of {', '.join(COMPARISONS)}")
    rows = [measure(name) for name in asked.only or COMPARISONS]
    if asked.json:
        print(json.dumps([vars(row) for row in rows], indent=2))
    else:
        print_table(rows)


main()
