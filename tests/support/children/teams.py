"""Work for several processes. They import it, so it cannot lie in a test file."""

import os
import signal
import time
from contextlib import suppress

import pandas as pd
import torch

from recbench import InputError
from recbench.training import Batches, Plan, Training, fit


def fail_in_the_second(process):
    if process.rank:
        raise InputError("The second process is unhappy.")
    torch.distributed.barrier()


def linger(process):
    if process.rank == 0:
        print(os.getpid(), flush=True)
    time.sleep(600)


def in_turn(works, process):
    """Starting a process takes seconds, so one team does it all."""
    return [work(process) for work in works]


def train(folder, process, at_step_three=lambda: None, cramped=False):
    """With plain SGD, a gradient of the wrong size shows in the weights."""
    torch.manual_seed(0)
    inputs, module = torch.randn(20, 4), torch.nn.Linear(4, 1)

    def losses(rows, step):
        if step == 3:
            at_step_three()
        if cramped and process.rank == 1 and len(rows) > 2:
            raise torch.OutOfMemoryError
        return (module(inputs[rows])[:, 0] - 1) ** 2

    optimizer = torch.optim.SGD(module.parameters(), 0.1, momentum=0.9)
    batches = Batches(20, Training(epochs=2, batch_size=7), seed=1)
    team = {"micro_batch": 7, "processes": process.size, "rank": process.rank}
    facts = fit(
        Plan("a toy", module, optimizer, batches, losses, pd.DataFrame(), 1, **team), folder
    )
    return module.weight.detach(), facts


def suffer(folder, found, process):
    """Memory runs out in the second process; both are interrupted and resume; SIGTERM comes."""

    def interrupt():
        raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(folder, process, interrupt, cramped=True)
    torch.distributed.barrier()
    found.extend(train(folder, process))
    (fresh := folder / "fresh").mkdir(exist_ok=True)
    train(fresh, process, lambda: process.rank or signal.raise_signal(signal.SIGTERM))
