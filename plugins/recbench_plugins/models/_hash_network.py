"""The straight-through network that learns BinLLM's binary codes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

import recbench
from recbench.training import Batches, Plan, fit

CODES = "codes.npz"


class Hasher(torch.nn.Module):
    """Embedding, linear layer, tanh, sign. Users have one and items another."""

    def __init__(self, count: int, dimensions: int, bits: int, random: torch.Generator) -> None:
        super().__init__()
        self.embeddings = torch.nn.Embedding(count, dimensions)
        self.linear = torch.nn.Linear(dimensions, bits)
        torch.nn.init.normal_(self.embeddings.weight, std=0.1, generator=random)
        for weight in self.linear.parameters():
            torch.nn.init.uniform_(weight, -(dimensions**-0.5), dimensions**-0.5, generator=random)

    def forward(self, ids: torch.Tensor, binarised: float) -> torch.Tensor:
        """Each coordinate is binarised with the chance `binarised`, and else left as its tanh."""
        soft = torch.tanh(self.linear(self.embeddings(ids)))
        return torch.where(torch.rand_like(soft) < binarised, straight_through_sign(soft), soft)

    @torch.no_grad()
    def codes(self) -> np.ndarray:
        signs = straight_through_sign(self.linear(self.embeddings.weight))
        return signs.to(torch.int8).cpu().numpy()


def straight_through_sign(values: torch.Tensor) -> torch.Tensor:
    """±1 going forward, with zero as +1; gradients pass back unchanged."""
    return torch.where(values >= 0, 1.0, -1.0) + (values - values.detach())


def train_codes(
    train: pd.DataFrame, valid: pd.DataFrame, options: Any, context: recbench.Context, folder: Path
) -> dict[str, Any]:
    """Saves the users' and the items' codes in `folder`, and returns facts to log."""
    seed, training = recbench.derive_seed(context.seed, "hash"), options.training
    random = torch.Generator().manual_seed(seed)
    by_user = Hasher(len(context.users), options.dimensions, options.bits, random)
    by_item = Hasher(len(context.items), options.dimensions, options.bits, random)
    network = torch.nn.ModuleList([by_user, by_item]).to(context.device)
    users, items = (torch.tensor(ids, device=context.device) for ids in context.positions(train))
    labels = torch.tensor(train["label"].to_numpy(), dtype=torch.float32, device=context.device)
    batches = Batches(len(train), training, seed)

    def losses(rows: np.ndarray, step: int) -> torch.Tensor:
        binarised = options.binarise_step * (step // batches.per_epoch // 2)
        products = by_user(users[rows], binarised) * by_item(items[rows], binarised)
        logits = options.logit_scale * products.sum(dim=1)
        return binary_cross_entropy_with_logits(logits, labels[rows], reduction="none")

    valid_users, valid_items = context.positions(valid)

    def valid_scores() -> Any:
        return (by_user.codes()[valid_users] * by_item.codes()[valid_items]).sum(axis=1)

    rate, decay = training.learning_rate, training.weight_decay
    plan = Plan(
        label="training the hash model",
        module=network,
        optimizer=torch.optim.Adam(network.parameters(), rate, weight_decay=decay),
        batches=batches,
        losses=losses,
        rows=train,
        seed=seed,
        validation=(valid, valid_scores),
    )
    facts = fit(plan, folder)
    np.savez(folder / CODES, users=by_user.codes(), items=by_item.codes())
    return facts
