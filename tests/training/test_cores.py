import os
import subprocess
import sys

import pytest

# A thread that spins never gives up its core of its own accord, and one that sleeps does each time.
SLEEPS_PER_SUM = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import torch
from recbench.training.devices import deterministic

def sleeps_per_sum(numbers=torch.ones(1 << 17)):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    for _ in range(50):
        numbers.add_(1)
        until = time.perf_counter() + 2e-4
        while time.perf_counter() < until:
            pass
    return (resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before) / 50

with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy, deterministic(2):
    try:
        print(any(sleeps_per_sum() >= 0.9 and sleeps_per_sum() >= 0.9 for _ in range(300)))
    finally:
        busy.kill()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP spins in this way")
def test_idle_threads_sleep_beside_a_busy_process_though_torch_was_imported_first():
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    found = subprocess.check_output([sys.executable, "-c", SLEEPS_PER_SUM], env=plain, text=True)
    assert found.strip() == "True"
