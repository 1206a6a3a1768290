"""Work for several processes. They import it, so it cannot lie in a test file."""

import os
import time

import torch

from recbench import InputError


def fail_in_the_second(member):
    if member.rank:
        raise InputError("The second process is unhappy.")
    torch.distributed.barrier()


def linger(member):
    if member.rank == 0:
        print(os.getpid(), flush=True)
    time.sleep(600)


def in_turn(works, member):
    """Starting a process takes seconds, so one team does it all."""
    return [work(member) for work in works]
