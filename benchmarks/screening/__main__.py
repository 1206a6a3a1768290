"""How well does `recbench screen` find planted leaks? docs/concepts/screening.md has the answer.

    .venv/bin/python -m benchmarks.screening WORKSPACE [--beauty FOLDER]

It uses every core, with about 2 GB each, and goes on from what the workspace holds, so name a new
one after a change to the code. Its results replace the stored ones, from which
`python -m benchmarks.findings` redraws the page's tables.
"""

import argparse
import multiprocessing
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from benchmarks.findings.stored import FORMAT, store_tables
from benchmarks.screening.jobs import queues, work_through
from benchmarks.screening.runs import Rows
from recbench.cache.code import library_versions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--beauty", type=Path, help="Amazon Beauty, if it has not been fetched.")
    asked = parser.parse_args()
    workspace = asked.workspace.absolute()
    tables: dict[str, Rows] = defaultdict(list, studies=[{"format": FORMAT} | library_versions()])
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        done = pool.map(partial(work_through, workspace), queues(workspace, asked.beauty))
        for table, rows in chain.from_iterable(done):
            tables[table] += rows
    store_tables("screening", {name: pd.DataFrame(rows) for name, rows in tables.items()})


if __name__ == "__main__":
    main()
