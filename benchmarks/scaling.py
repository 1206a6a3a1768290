"""Whole evaluations on generated ratings, and on ten times as many from ten times the users.

Run it on an idle machine: `.venv/bin/python benchmarks/scaling.py`. It exits with 1 if time or
memory grows more than twelvefold. Each measurement has a process of its own, which first runs a
tiny evaluation, so that no import is timed.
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

GOAL = 12
ITEMS, ROWS_A_USER = 2000, 50
# For each model: the smaller number of rows, and its settings.
CASES = {
    "itemknn": (100_000, {"task": "topn"}),
    "mf": (100_000, {"model.training": {"epochs": 2, "batch_size": 2048}}),
    "icl": (10_000, {}),
}


def evaluate(model: str, rows: int) -> None:
    random, users = np.random.default_rng(0), np.arange(rows) // ROWS_A_USER
    items = (random.random(rows) ** 2 * ITEMS).astype(int)
    data = pd.DataFrame({"user_id": users, "item_id": items, "title": [f"Film {n}" for n in items]})
    data = data.assign(rating=random.integers(1, 6, rows), timestamp=10**9 + np.arange(rows))
    leak, options = None if model == "icl" else "in-domain", CASES[model][1]
    with tempfile.TemporaryDirectory() as folder:
        recbench.evaluate(model, leak, data=data, options=options, workspace=folder, progress=False)


def measure(model: str, rows: int) -> dict[str, float]:
    evaluate(model, 1000)
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    evaluate(model, rows)
    seconds, peak = (
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    return {"seconds": seconds, "peak": peak / 1e6, "added": (peak - before) / 1e6}


def main() -> int:
    ratios = []
    for model, (rows, _) in CASES.items():
        commands = ([sys.executable, __file__, model, str(n)] for n in (rows, 10 * rows))
        small, large = (json.loads(subprocess.check_output(each)) for each in commands)
        ratios += [large[name] / small[name] for name in ("seconds", "peak")]
        print(
            f"{model}, {rows:,} rows and ten times that: {small['seconds']:.1f} s and "
            f"{large['seconds']:.1f} s ({ratios[-2]:.1f}×); peak {small['peak']:.2f} GB and "
            f"{large['peak']:.2f} GB ({ratios[-1]:.1f}×), of which the rows add "
            f"{small['added']:.2f} and {large['added']:.2f}",
            flush=True,
        )
    return int(max(ratios) > GOAL)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
    else:
        sys.exit(main())
