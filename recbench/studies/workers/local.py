"""Worker processes on this machine, which listen on loopback alone."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

from recbench.studies.grid import CellSettings

Environment = dict[str, str]

# Without a host, Dask listens everywhere and probes a public address to learn its own.
_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_DASK_SETTINGS = {
    "distributed.diagnostics.nvml": False,
    # Dask would give the workers one thread for each library.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.scheduler.http.routes": [],
    # A worker that reads a large file sends no heartbeat for minutes.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.daemon": False,
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
# Ctrl-C reaches every process of the terminal, but only the driver may act on it.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"


def plan_workers(asked: int | None, cells: Sequence[CellSettings]) -> list[Environment]:
    """What each worker on this machine gets in its environment."""
    import torch
    from dask.system import CPU_COUNT

    gpus = [str(index) for index in range(torch.cuda.device_count() * torch.cuda.is_available())]
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        gpus = [name.strip() for name in visible.split(",")][: len(gpus)]
    return assign(asked, cells, gpus, CPU_COUNT)


def assign(
    asked: int | None, cells: Sequence[CellSettings], gpus: Sequence[str], cores: int
) -> list[Environment]:
    """A worker that has a GPU of its own sees no other, and so calls it cuda:0."""
    devices = {settings.device for settings in cells} - {"cpu"}
    threads = max(settings.threads or cores for settings in cells)
    if not (gpus and devices):
        gpus, default = [], max(1, cores // threads)
    elif devices <= {"auto", "cuda"}:
        default = len(gpus)
    else:
        gpus, default = [], 1
    count = min(asked or default, len(cells))
    # Idle threads would otherwise spin on the cores that the other workers need.
    crowded = {"OMP_WAIT_POLICY": "PASSIVE"} if count * threads > cores else {}
    own = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]
    return [own[number % len(own)] | crowded for number in range(count)]


def log_level() -> int:
    """Dask logs tracebacks for faults that the sweep explains in a sentence."""
    return logging.INFO if os.environ.get("RECBENCH_VERBOSE") else logging.CRITICAL


@contextmanager
def local_client(environments: Sequence[Environment]) -> Iterator[Any]:
    import dask
    from distributed import Client, Nanny, Scheduler, Security, SpecCluster

    silence = log_level()
    # Dask runs whatever code it is sent, and a machine's other users can reach loopback too.
    security = Security.temporary()
    private = _LOOPBACK | {"protocol": "tls", "security": security}
    # With no memory limit, Dask never pauses or kills a large cell.
    options = private | {"nthreads": 1, "memory_limit": 0, "silence_logs": silence}
    workers = {
        number: {"cls": Nanny, "options": options | {"env": env, "preload": [_IGNORE_CTRL_C]}}
        for number, env in enumerate(environments)
    }
    scheduler = {"cls": Scheduler, "options": private | {"port": 0}}
    with (
        dask.config.set(_DASK_SETTINGS),
        _caller_spared(),
        SpecCluster(workers, scheduler, security=security, silence_logs=silence) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _caller_spared() -> Iterator[None]:
    """Each new process would run the caller's script again, and Dask sets a hash seed for good."""
    main, had_seed = sys.modules["__main__"], "PYTHONHASHSEED" in os.environ
    before, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before
        if not had_seed:
            os.environ.pop("PYTHONHASHSEED", None)
