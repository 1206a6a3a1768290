"""Loading and splitting ten million ratings, beside `pandas.read_csv` on the same file.

Run it on an idle machine: `.venv/bin/python benchmarks/loading.py`. It exits with 1 if a goal is
missed. Each measurement has a process of its own, so that its peak memory is its own.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from recbench.core.registry import Registry
from recbench.interop.description import describe_data
from recbench.settings import resolve_settings

REPEATS = 3


def write_ratings(path: Path, rows: int) -> None:
    """Shaped like MovieLens-10M, but shuffled, which is the hard case for a split by time."""
    random = np.random.default_rng(0)
    users = (random.random(rows) ** 2 * (rows // 140)).astype(int)
    # People rate in sittings, so many of one user's ratings share a second.
    times = 800_000_000 + users * 4000 + random.integers(0, 300, rows) ** 3
    table = {
        "userId": users,
        "movieId": (random.random(rows) ** 3 * 10_000).astype(int),
        "rating": random.integers(1, 11, rows) / 2,
        "timestamp": times,
    }
    csv.write_csv(pa.table(table), path)


def measure(reader: str, path: str) -> dict[str, float]:
    started = time.perf_counter()
    if reader == "pandas":
        rows = len(pd.read_csv(path))
    else:
        # All that `recbench data` does: it also counts, and takes the fingerprint.
        settings = resolve_settings(None, {"dataset.path": path}, {})
        split = describe_data(settings, Registry()).to_dict()["split"]
        rows = sum(part["rows"] for part in split["parts"].values())
        rows += sum(split["left_out"].values())
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"seconds": seconds, "bytes": peak, "rows": rows}


def in_a_process(*arguments: object) -> dict[str, float]:
    command = [sys.executable, __file__, *map(str, arguments)]
    return dict(json.loads(subprocess.check_output(command)))


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        in_a_process("write", small, 10**6)
        in_a_process("write", large, 10**7)
        jobs = [("pandas", large), ("recbench", large), ("recbench", small)]
        rounds = [[in_a_process(*job) for job in jobs] for _ in range(REPEATS)]
    pandas, ours, tenth = (
        {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        for runs in zip(*rounds, strict=True)
    )
    assert pandas["rows"] == ours["rows"] == 10 * tenth["rows"]
    results = {
        "time against pandas.read_csv": (ours["seconds"] / pandas["seconds"], 3),
        "peak memory in GB": (ours["bytes"] / 1e9, 2),
        "time against a tenth of the rows": (ours["seconds"] / tenth["seconds"], 12),
        "memory against a tenth of the rows": (ours["bytes"] / tenth["bytes"], 12),
    }
    print(f"pandas {pandas['seconds']:.2f} s, recbench {ours['seconds']:.2f} s")
    for name, (value, goal) in results.items():
        print(f"{name:<36}{value:6.2f}   goal: at most {goal}")
    return int(any(value > goal for value, goal in results.values()))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", path, rows]:
            write_ratings(Path(path), int(rows))
            print("{}")
        case [reader, path]:
            print(json.dumps(measure(reader, path)))
        case _:
            sys.exit(main())
