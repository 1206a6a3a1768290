"""How Lightning is set up: for one process, or for one of several that have already met."""

import signal
import threading
from typing import Any

import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy


def trainer_options(device: torch.device, rank: int, processes: int) -> dict[str, Any]:
    if processes == 1:
        return {
            "accelerator": device.type,
            "devices": [device.index] if device.type == "cuda" else 1,
            # Left to itself, Lightning would take a SLURM or MPI job for a distributed one.
            "plugins": [LightningEnvironment()],
        }
    # The weights are in place already, and what the processes exchange lies on the CPU.
    strategy = _Joined(rank)
    return {"accelerator": "cpu", "devices": processes, "strategy": strategy}


class _Place(LightningEnvironment):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank = rank

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


class _Joined(DDPStrategy):
    def __init__(self, rank: int) -> None:
        super().__init__(cluster_environment=_Place(rank), process_group_backend="gloo")
        self._on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self) -> None:
        """Lightning's handler would broadcast out of turn, and wait for ever."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def _configure_launcher(self) -> None:
        """`launch` has started the processes."""

    def configure_ddp(self) -> None:
        """PyTorch's wrapper sums gradients during a pass, so one process could not repeat it."""
