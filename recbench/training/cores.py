"""Sharing the processor with other programs.

GNU OpenMP's idle threads spin for milliseconds. That is a fifth quicker on a free machine, and
several times slower on a busy one, where a spinning thread takes the core that its partner needs.
Its environment variables are read once, as PyTorch loads. But it also stops spinning while it
manages more threads than there are cores, so a team that does nothing can turn spinning off.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from threadpoolctl import ThreadpoolController

_LOOK_SECONDS = 0.5
# Of the time between two looks. Beside one busy process on two cores, threads wait for two thirds.
_WAITING_SHARE = 0.3
_RESTING_SECONDS = 5


@contextmanager
def sharing_cores(threads: int) -> Iterator[None]:
    """Inside the block, idle threads sleep whenever another program wants their cores."""
    done = Event()
    if threads > 1:
        Thread(target=_watch, args=[done], daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _watch(done: Event) -> None:
    before = _seconds_waited()
    while not done.wait(_LOOK_SECONDS):
        if _seconds_waited() - before > _WAITING_SHARE * _LOOK_SECONDS:
            # A team lasts as long as the thread that started it.
            leader = Thread(target=_keep_idle_team, args=[done], daemon=True)
            leader.start()
            leader.join()
        before = _seconds_waited()


def _keep_idle_team(done: Event) -> None:
    nothing, size = ctypes.CDLL(None).getpid, len(os.sched_getaffinity(0)) + 1
    for openmp in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        openmp.dynlib.GOMP_parallel(nothing, None, size, 0)
    done.wait(_RESTING_SECONDS)


def _seconds_waited() -> float:
    """How long this process's threads have been ready to run, with no core to run on."""
    nanoseconds = 0
    for file in Path("/proc/self/task").glob("*/schedstat"):
        # Its thread may have ended meanwhile.
        with suppress(OSError):
            nanoseconds += int(file.read_bytes().split()[1])
    return nanoseconds / 1e9
