"""Which screens the benchmark runs, and in what order."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.screening import runs
from benchmarks.screening.planting import PARTIAL, UNLEAKED, Planted
from recbench.core.quiet import quiet_libraries

_SEEDS = range(5)
_MODELS = {"like": ("tallrec", "binllm"), "topn": ("d3",)}
_CHOOSING_SEED = 100
_CHOOSING_RUNS = {
    "like": [(model, leak) for model in _MODELS["like"] for leak in ("tenth", "third")],
    "topn": [("d3", "tenth"), ("sasrec", "clean"), ("successor", "clean")],
}


@dataclass(frozen=True)
class Job:
    table: str
    names: dict[str, Any]
    """The first columns of its rows."""
    run: Callable[[], runs.Rows]


def queues(workspace: Path, beauty: Path | None) -> Iterator[list[Job]]:
    """Jobs that share a backbone are in one queue, so that it is planted once."""
    for seed in _SEEDS:
        for task in _MODELS:
            yield [*_planted(workspace, task, seed), *_honest(workspace, task, seed, None)]
    for seed in _SEEDS:
        yield list(_honest(workspace, "beauty", seed, beauty))
    for task, choosing in _CHOOSING_RUNS.items():
        yield [
            _job("rewrites", runs.rewrites, model, Planted(workspace, task, leak, _CHOOSING_SEED))
            for model, leak in choosing
        ]


def work_through(workspace: Path, queue: list[Job]) -> list[tuple[str, runs.Rows]]:
    """Each job's table and rows, which the workspace keeps."""
    return [(job.table, [job.names | row for row in _kept(workspace, job)]) for job in queue]


def _kept(workspace: Path, job: Job) -> runs.Rows:
    file = workspace / "records" / f"{'-'.join(map(str, [job.table, *job.names.values()]))}.json"
    if not file.exists():
        with quiet_libraries(progress=False):
            rows = json.dumps(job.run(), default=np.generic.item)
        file.parent.mkdir(exist_ok=True)
        file.write_text(rows)
        print(file.stem, flush=True)
    return list(json.loads(file.read_bytes()))


def _planted(workspace: Path, task: str, seed: int) -> Iterator[Job]:
    planted = partial(Planted, workspace, task, seed=seed)
    for model in _MODELS[task]:
        for leak in (*UNLEAKED, *PARTIAL, "total"):
            yield _job("screens", runs.leak, model, planted(leak))
        yield _job("coins", runs.coins, model, planted("keyed"))
        if task == "like":
            yield _job("gains", runs.gain, model, planted("by-item"))
    yield _job("keys", runs.keys, "binllm" if task == "like" else "sasrec", planted("clean"))


def _honest(workspace: Path, data: str, seed: int, beauty: Path | None) -> Iterator[Job]:
    for model in ("sasrec", "successor"):
        names = {"model": model, "task": data, "leak": "clean", "seed": seed}
        yield Job("screens", names, partial(runs.skill, model, data, seed, workspace, beauty))


def _job(table: str, run: Callable[[str, Planted], runs.Rows], model: str, planted: Planted) -> Job:
    names = {"model": model, "task": planted.task, "leak": planted.leak, "seed": planted.seed}
    return Job(table, names, partial(run, model, planted))
