"""Training a RecBole network: on real likes and dislikes, or by its own loss on the likes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from recbole.data.dataloader import UserDataLoader
from recbole.data.utils import get_dataloader
from recbole.sampler import Sampler
from torch.nn.functional import binary_cross_entropy_with_logits

from recbench.classic.adapter import Recommender, at_least_two
from recbench.core.arrays import Floats, Ints
from recbench.core.errors import InputError
from recbench.metrics.ranking import mean_ndcg
from recbench.metrics.scores import checked_catalogue
from recbench.metrics.targets import CHOOSING_LENGTH, is_target, rank_targets
from recbench.training.fitting import fit
from recbench.training.plan import Batches, Plan

Objective = tuple[pd.DataFrame, Callable[[Ints, int], torch.Tensor]]


def train_network(
    recommender: Recommender, valid: pd.DataFrame, options: Any, on_labels: bool, folder: Path
) -> dict[str, Any]:
    network, training = recommender.network, options.training
    rows, losses = _on_labels(recommender) if on_labels else _own_loss(recommender)
    ranks = recommender.context.task == "topn" and not valid.empty
    decay = training.weight_decay + options.penalty / len(rows)
    optimizer = torch.optim.Adam(network.parameters(), training.learning_rate, weight_decay=decay)
    plan = Plan(
        label=f"training {recommender.name}",
        module=network,
        optimizer=optimizer,
        batches=Batches(len(rows), training, recommender.seed),
        losses=losses,
        rows=rows,
        seed=recommender.seed,
        validation=(valid, lambda: recommender.score(valid)),
        patience=options.patience,
        criterion=_by_ndcg(recommender, valid) if ranks else None,
    )
    facts = fit(plan, folder)
    recommender.save(folder)
    return facts


def _on_labels(recommender: Recommender) -> Objective:
    train, device = recommender.train, recommender.context.device
    fields = recommender.fields(train)
    labels = torch.tensor(train["label"].to_numpy(), dtype=torch.float32, device=device)

    def losses(rows: Ints, step: int) -> torch.Tensor:
        logits = recommender.network.predict(fields[at_least_two(rows)].to(device))[: len(rows)]
        return binary_cross_entropy_with_logits(logits, labels[rows], reduction="none")

    return train, losses


def _own_loss(recommender: Recommender) -> Objective:
    context, data, rows = recommender.context, recommender.data, recommender.liked
    if rows.groupby("user_id")["item_id"].nunique().max() == data.item_num - 1:
        raise InputError(f"A user likes every item, so {recommender.name} can sample no negative.")
    sampler = Sampler("train", data).set_phase("train")
    loader = get_dataloader(recommender.config, "train")(recommender.config, data, sampler, True)
    by_user = isinstance(loader, UserDataLoader)
    if by_user:
        rows = pd.DataFrame({"text": [f"user {user}" for user in context.users]})

    def losses(batch: Ints, step: int) -> torch.Tensor:
        # A loader of users starts with RecBole's padding.
        fields = loader.collate_fn(at_least_two(batch) + by_user).to(context.device)
        loss = recommender.network.calculate_loss(fields)
        return torch.as_tensor(sum(loss) if isinstance(loss, tuple) else loss).reshape(())

    return rows, losses


def _by_ndcg(recommender: Recommender, valid: pd.DataFrame) -> tuple[str, Callable[[], float]]:
    context, train = recommender.context, recommender.train
    if not (chosen := is_target(valid, train)).any():
        raise InputError("Every validation row repeats a training row, so none can be ranked.")
    targets, masked = context.positions(valid[chosen]), context.positions(train)
    # Histories as at each user's first validation row. Those made from `train` would hold a leak.
    users = valid.drop_duplicates("user_id").set_index("user_id", drop=False)

    def score(positions: Ints) -> Floats:
        own = users.loc[[context.users[position] for position in positions]]
        return checked_catalogue(recommender.score_catalogue(own), own.user_id.array, context.items)

    def measure() -> float:
        return mean_ndcg(targets[0], rank_targets(score, targets, masked, len(context.items)))

    return f"ndcg@{CHOOSING_LENGTH}", measure
