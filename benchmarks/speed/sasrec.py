"""One epoch of SASRec on Amazon Beauty, against RecBole's own network and trainer."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from recbole.data.dataloader import TrainDataLoader
from recbole.model.sequential_recommender import SASRec
from recbole.trainer import Trainer

from benchmarks.speed.datasets import beauty
from benchmarks.speed.timing import Row, agreement, race
from recbench.classic.adapter import Recommender
from recbench.classic.training import train_network
from recbench.core.registry import Registry
from recbench.experiment.arms import clean_context
from recbench.experiment.prepare import prepare_experiment
from recbench.settings import resolve_settings
from recbench.training import loop  # noqa: F401  Lightning is imported before the clock starts.
from recbench.training.devices import deterministic, seeded


def one_epoch() -> Row:
    named = {"model": "sasrec", "preset": "sequential", **beauty()}
    settings = resolve_settings(None, named, {"model.training.epochs": 1})
    experiment = prepare_experiment(settings, {}, Registry())
    (plugin, options), train = experiment.model, experiment.rows.labelled("train")

    def ours() -> float:
        with deterministic():
            facts = train_network(recommender, train.iloc[:0], options, False, Path(folder))
        ends, losses = np.transpose(facts["loss"])
        return float(np.average(losses, weights=np.diff(ends, prepend=0)))

    def theirs() -> float:
        with seeded(0):
            trainer.fit(loader, verbose=False, saved=False)
        return float(trainer.train_loss_dict[0] / len(loader))

    with TemporaryDirectory() as folder:
        model = plugin(options, clean_context(experiment, Path(folder)))
        # Both sides' tensors and networks are built before the clock starts.
        recommender = Recommender(model.network_class(), model.parameters(), train, model.context)
        trainer, loader = _recbole(recommender, options.training, folder)
        batch = next(iter(loader))
        gradients = [_gradient(network, batch) for network in (recommender.network, trainer.model)]
        gradients_apart = agreement("SASRec's gradient", *gradients, 1e-5)
        seconds, losses = race({"ours": ours, "theirs": theirs}, rounds=1)
    # Each side shuffles and drops out by its own draws.
    apart = agreement("SASRec's mean loss", losses["ours"], losses["theirs"], 0.05)
    detail = (
        f"{len(train):,} rows in batches of {options.training.batch_size}; {seconds['ours']:.0f} s "
        f"against {seconds['theirs']:.0f} s; gradients differ by at most {gradients_apart:.0e}, "
        f"and the epoch's mean loss of {losses['ours']:.2f} by {apart:.0e}"
    )
    ratio = seconds["theirs"] / seconds["ours"]
    return Row("One epoch of SASRec, Amazon Beauty", "RecBole's trainer", ratio, 2, detail)


def _recbole(recommender: Recommender, training: Any, folder: str) -> tuple[Any, Any]:
    """From the same weights and rows. It validates nothing, and writes no checkpoint."""
    config = recommender.config
    config.final_config_dict.update(
        epochs=1,
        train_batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        weight_decay=training.weight_decay,
        checkpoint_dir=folder,
    )
    network = SASRec(config, recommender.data)
    network.load_state_dict(recommender.network.state_dict())
    with patch("recbole.trainer.trainer.get_tensorboard"):
        return Trainer(config, network), TrainDataLoader(config, recommender.data, None, True)


def _gradient(network: Any, batch: Any) -> np.ndarray:
    """With no dropout."""
    parts = torch.autograd.grad(network.eval().calculate_loss(batch), list(network.parameters()))
    return torch.cat([part.flatten() for part in parts]).numpy()
