"""A Dask cluster that someone else has started."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from recbench.core import progress
from recbench.core.errors import InputError, RecbenchError
from recbench.studies.cells import Checked, check
from recbench.studies.grid import Cell
from recbench.studies.workers.local import log_level
from recbench.studies.workers.worker import Site, arithmetic, perform

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 120


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"No Dask scheduler answers at '{address}'. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://HOST:8786."
        ) from None
    with silence_logging_cmgr(log_level()), client:
        if not client.nthreads():
            progress.say("Waiting for the scheduler's first worker")
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from None
        yield client


def check_on_workers(client: Any, site: Site, cells: Sequence[Cell]) -> list[Checked]:
    """It is the workers that need the data and the GPUs, so it is they that check."""
    _require_alike(client, site, cells[0])
    futures = [client.submit(perform, site, check, cell, pure=False) for cell in cells]
    checked = []
    with progress.bar(f"checking {len(cells)} cells", len(cells)) as advance:
        for future in futures:
            checked.append(future.result())
            advance(1)
    return checked


def _require_alike(client: Any, site: Site, cell: Cell) -> None:
    asked = cell.settings.device, cell.settings.threads
    progress.say("Checking the scheduler's workers")
    try:
        futures = {
            worker: client.submit(
                perform,
                site,
                arithmetic,
                asked,
                workers=worker,
                pure=False,
                allow_other_workers=True,
            )
            for worker in client.nthreads()
        }
        found = {future.result(): worker for worker, future in futures.items()}
    except RecbenchError:
        raise
    except Exception as error:
        raise InputError(
            f"The cluster cannot run recbench ({type(error).__name__}: {error}). Install the "
            "same version on the scheduler and on every worker."
        ) from None
    if len(found) > 1:
        kinds = "; ".join(f"{worker} has {kind}" for kind, worker in found.items())
        raise InputError(f"The workers would round differently: {kinds}. Use workers of one kind.")
