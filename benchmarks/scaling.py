"""Whole evaluations on generated ratings, and on ten times as many from ten times the users.

Run it on an idle machine: `.venv/bin/python benchmarks/scaling.py`. It exits with 1 if time or
memory grows more than twelvefold, or a run takes 8 GB. Name models to measure only those. Each
measurement has a process of its own, which first runs a tiny evaluation, so no import is timed.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import recbench

GOAL, MOST_GB = 12, 8
ITEMS, ROWS_A_USER = 2000, 50
# For each model: the smaller number of rows, and its settings.
CASES = {
    "item-rate": (1_000_000, {}),
    "itemknn": (100_000, {"task": "topn"}),
    "mf": (100_000, {"model.training": {"epochs": 2, "batch_size": 2048}}),
    "icl": (10_000, {}),
}


def ratings(rows: int) -> pd.DataFrame:
    random, users = np.random.default_rng(0), np.arange(rows) // ROWS_A_USER
    items = (random.random(rows) ** 2 * ITEMS).astype(int)
    titles = np.array([f"Film {n}" for n in range(ITEMS)], object)[items]
    data = pd.DataFrame({"user_id": users, "item_id": items, "title": titles})
    return data.assign(rating=random.integers(1, 6, rows), timestamp=10**9 + np.arange(rows))


def evaluate(model: str, data: pd.DataFrame) -> None:
    leak, options = None if model == "icl" else "in-domain", CASES[model][1]
    with tempfile.TemporaryDirectory() as folder:
        recbench.evaluate(model, leak, data=data, options=options, workspace=folder, progress=False)


def measure(model: str, rows: int) -> dict[str, float]:
    evaluate(model, ratings(1000))
    before, data = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, ratings(rows)
    started, used = time.perf_counter(), time.process_time()
    evaluate(model, data)
    times = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - used}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return times | {"peak": peak / 1e6, "added": (peak - before) / 1e6}


def main(models: list[str]) -> int:
    ratios, peaks = [], []
    for model in models or CASES:
        rows = CASES[model][0]
        commands = ([sys.executable, __file__, model, str(n)] for n in (rows, 10 * rows))
        small, large = (json.loads(subprocess.check_output(each)) for each in commands)
        ratios += [large[name] / small[name] for name in ("seconds", "peak")]
        peaks.append(large["peak"])
        print(
            f"{model}, {rows:,} rows and ten times that: {small['seconds']:.1f} s and "
            f"{large['seconds']:.1f} s ({ratios[-2]:.1f}×), or {small['cpu']:.1f} and "
            f"{large['cpu']:.1f} CPU-seconds; peak {small['peak']:.2f} GB and "
            f"{large['peak']:.2f} GB ({ratios[-1]:.1f}×), of which the rows add "
            f"{small['added']:.2f} and {large['added']:.2f}",
            flush=True,
        )
    return int(max(ratios) > GOAL or max(peaks) >= MOST_GB)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [model, rows] if rows.isdigit():
            print(json.dumps(measure(model, int(rows))))
        case models:
            if unknown := set(models) - set(CASES):
                sys.exit(f"{min(unknown)!r} is none of {', '.join(CASES)}.")
            sys.exit(main(models))
