"""Running a plan through Lightning, with checkpoints from which it resumes exactly."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from recbench import progress
from recbench.errors import RunError
from recbench.evaluation.metrics import auc
from recbench.evaluation.scores import checked_scores, name_row
from recbench.stages.cache import CHECKPOINT
from recbench.stages.digests import derive_seed
from recbench.training.plan import Plan
from recbench.training.randomness import seeded

CHECKPOINT_SECONDS = 60.0
_CURVE_POINTS = 200


@dataclass
class _State:
    """What a checkpoint holds beside the weights and the optimizer."""

    losses: list[float] = field(default_factory=list)
    validations: list[float] = field(default_factory=list)
    best_weights: list[torch.Tensor] = field(default_factory=list)

    @property
    def since_best(self) -> int:
        return len(self.validations) - 1 - self.validations.index(max(self.validations))


class _Task(lightning.LightningModule):
    def __init__(self, plan: Plan, checkpoint: Path) -> None:
        super().__init__()
        self.module, self.plan, self.checkpoint = plan.module, plan, checkpoint
        self.criterion = plan.criterion or _by_auc(plan)
        self.advance: Callable[[int], None] = lambda count: None
        self.rates = [group["lr"] for group in plan.optimizer.param_groups]
        trained = [weight for group in plan.optimizer.param_groups for weight in group["params"]]
        self.weights: list[torch.Tensor] = [*trained, *_running_statistics(plan.module)]
        self.state, self.saved_at = _State(), time.monotonic()
        if checkpoint.exists():
            stored = torch.load(checkpoint, map_location="cpu", weights_only=True)
            self.state = _State(**stored["state"])
            self.restore(stored["weights"])
            plan.optimizer.load_state_dict(stored["optimizer"])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.plan.optimizer

    def training_step(self, step: int) -> torch.Tensor:
        plan = self.plan
        factor = plan.schedule(step, plan.batches.steps) if plan.schedule else 1.0
        for group, rate in zip(plan.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor
        rows = plan.batches[step]
        with seeded(derive_seed(plan.seed, "step", step), self.device):
            losses = plan.losses(rows, step)
        loss = losses.mean()
        if not math.isfinite(value := loss.item()):
            first = int(losses.isfinite().flatten().int().argmin())
            row = name_row(plan.rows, rows[first], "training")
            raise RunError(
                f"The loss is {'NaN' if math.isnan(value) else 'infinite'} at step {step + 1} of "
                f"{plan.label}, on {'the batch with ' if losses.ndim == 0 else ''}{row}. "
                "A lower learning_rate may help."
            )
        self.state.losses.append(value)
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        self.advance(1)
        due = self.plan.validated_step(len(self.state.validations) + 1)
        if self.criterion and len(self.state.losses) == due:
            self.state.validations.append(self.validated(self.criterion[1]))
            if self.state.since_best == 0:
                self.state.best_weights = self.snapshot()
            elif self.plan.patience and self.state.since_best >= self.plan.patience:
                self.trainer.should_stop = True
                return
        if time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
            self.save()

    @torch.no_grad()
    def validated(self, measure: Callable[[], float]) -> float:
        self.module.eval()
        value = measure()
        self.module.train()
        return value

    def snapshot(self) -> list[torch.Tensor]:
        return [weight.detach().cpu().clone() for weight in self.weights]

    @torch.no_grad()
    def restore(self, stored: list[torch.Tensor]) -> None:
        for weight, value in zip(self.weights, stored, strict=True):
            weight.copy_(value)

    def save(self) -> None:
        stored = {
            "state": vars(self.state),
            "weights": self.snapshot(),
            "optimizer": self.plan.optimizer.state_dict(),
        }
        unfinished = self.checkpoint.with_suffix(".tmp")
        torch.save(stored, unfinished)
        unfinished.replace(self.checkpoint)
        self.saved_at = time.monotonic()


def run(plan: Plan, folder: Path) -> dict[str, Any]:
    task = _Task(plan, folder / CHECKPOINT)
    device = task.weights[0].device
    done, steps = len(task.state.losses), plan.batches.steps
    if done:
        progress.say(f"{plan.label}, resuming after step {done:,} of {steps:,}")
    if done < steps:
        trainer = lightning.Trainer(
            accelerator=device.type,
            devices=[device.index] if device.type == "cuda" else 1,
            max_epochs=1,
            gradient_clip_val=plan.clip_norm,
            barebones=True,
            default_root_dir=folder,
            # Left to itself, Lightning would take a SLURM or MPI job for a distributed one.
            plugins=[LightningEnvironment()],
        )
        plan.module.train()
        with progress.bar(plan.label, steps, done) as task.advance, _interruptible():
            trainer.fit(task, train_dataloaders=range(done, steps))
    if task.state.best_weights:
        task.restore(task.state.best_weights)
    # Lightning leaves the module on the CPU.
    plan.module.to(device).eval()
    return _facts(task.state, plan, task.criterion[0] if task.criterion else "")


def _by_auc(plan: Plan) -> tuple[str, Callable[[], float]] | None:
    if plan.validation is None or plan.validation[0].empty:
        return None
    rows, score = plan.validation
    return "auc", lambda: auc(rows["label"], checked_scores(score(), rows, "valid"))


@contextmanager
def _interruptible() -> Iterator[None]:
    """Lightning turns Ctrl-C and SIGTERM into plain exits; callers must see an interruption."""
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop, SIGTERMException) or isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def _running_statistics(module: torch.nn.Module) -> list[torch.Tensor]:
    """Batch normalisation learns without the optimizer."""
    norms = (part for part in module.modules() if getattr(part, "track_running_stats", False))
    return [buffer for norm in norms for buffer in norm.buffers()]


def _facts(state: _State, plan: Plan, criterion: str) -> dict[str, Any]:
    width = max(1, math.ceil(len(state.losses) / _CURVE_POINTS))
    starts = range(0, len(state.losses), width)
    windows = [(start, state.losses[start : start + width]) for start in starts]
    facts: dict[str, Any] = {
        "steps": len(state.losses),
        "loss": [(start + len(losses), sum(losses) / len(losses)) for start, losses in windows],
    }
    if state.validations:
        curve = [(plan.validated_step(n), value) for n, value in enumerate(state.validations, 1)]
        facts[f"valid_{criterion}"] = curve
        facts[f"best_valid_{criterion}"] = max(state.validations)
        facts["best_epoch"] = math.ceil(curve[-1 - state.since_best][0] / plan.batches.per_epoch)
    return facts
