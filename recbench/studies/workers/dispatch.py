"""Handing cells to workers, and telling a person how they fare."""

from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from recbench.core import progress
from recbench.core.errors import RunError
from recbench.studies.cells import Checked, explain, run
from recbench.studies.workers.worker import Site

_POLL_SECONDS = 5
_SILENCE_SECONDS = 60
_GONE = "The Dask scheduler is gone. The same command goes on from where this one was."


class Tally:
    """What has become of each cell: the folder of its results, or an error."""

    def __init__(self, total: int, ended: Mapping[str, Path | str]) -> None:
        self.outcomes = dict(ended)
        self.started: dict[str, float] = {}
        self._total, self._began = total, monotonic()

    def start(self, cell: Checked) -> None:
        self.started[cell.key] = monotonic()

    def end(self, cell: Checked, outcome: Path | str) -> None:
        self.outcomes[cell.key] = outcome
        took, in_all = _since(self.started[cell.key]), _since(self._began)
        state = f"failed after {took}. {outcome}"
        if isinstance(outcome, Path):
            state = f"done in {took} ({in_all} so far)"
        progress.say(f"[{len(self.outcomes)}/{self._total}] {cell.label}: {state}")

    def remind(self, cell: Checked, state: str) -> None:
        progress.say(f"{cell.label}: {state} ({_since(self.started[cell.key])} since its start)")


def dispatch(client: Any, site: Site, cells: Sequence[Checked], tally: Tally) -> None:
    """One cell for each worker. Dask itself runs a cell again if its worker dies."""
    waiting, running = list(cells), dict[Any, Checked]()
    news: SimpleQueue[Any] = SimpleQueue()
    client.subscribe_topic(site.topic, lambda event: news.put(event[1]))
    last_word = monotonic()
    while waiting or running:
        workers = _count_workers(client)
        while waiting and len(running) < max(workers, 1):
            waiting.remove(cell := next_cell(waiting, list(running.values())))
            tally.start(cell)
            future = site.submit(client, run, cell)
            future.add_done_callback(news.put)
            running[future] = cell
        try:
            item = news.get(timeout=_POLL_SECONDS)
        except Empty:
            if monotonic() - last_word < _SILENCE_SECONDS:
                continue
            for cell in running.values():
                tally.remind(cell, "running" if workers else "no worker is left; waiting")
        else:
            if isinstance(item, str):
                progress.say(item)
            else:
                tally.end(running.pop(item), _outcome(item))
        last_word = monotonic()


def next_cell(waiting: Sequence[Checked], running: Sequence[Checked]) -> Checked:
    """The first of those that have least reason to wait for a running cell's lock."""
    busy = {stage.key for cell in running for stage in cell.stages if not stage.cached}
    # Models also share stages that no plan shows, such as TALLRec's adapter, within a seed.
    seeds = {cell.settings.seed for cell in running}
    return min(
        waiting,
        key=lambda cell: (sum(s.key in busy for s in cell.stages), cell.settings.seed in seeds),
    )


def _outcome(future: Any) -> Path | str:
    from distributed import KilledWorker

    try:
        outcome: Path | str = future.result()
    except KilledWorker:
        return "Its worker died at every attempt. Perhaps the machine ran out of memory."
    except CancelledError:
        raise RunError(_GONE) from None
    except Exception as error:
        return explain(error)
    return outcome


def _count_workers(client: Any) -> int:
    with suppress(OSError):
        if client.status == "running":
            return len(client.nthreads())
    raise RunError(_GONE)


def _since(start: float) -> str:
    return progress.clock(monotonic() - start)
