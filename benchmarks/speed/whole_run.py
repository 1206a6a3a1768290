"""ItemKNN on MovieLens-1M from the file to the metrics, against RecBole's whole run."""

from functools import partial
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import ItemKNN
from recbole.trainer import Trainer

import recbench
from benchmarks.speed.datasets import movielens_1m
from benchmarks.speed.ranking import CUTOFFS, METRICS, NAMES
from benchmarks.speed.timing import Row, agreement, race
from recbench.classic.contained import Config
from recbench.core.registry import Registry
from recbench.data.rows import PARTS, Rows
from recbench.experiment.prepare import prepare_experiment
from recbench.settings import resolve_settings
from recbench.store.workspace import Workspace

NEIGHBOURS = 100
USERS_AT_ONCE = 64, 256, 1024


def itemknn() -> Row:
    options = {"model.k": NEIGHBOURS, "task": "topn", "task.k": CUTOFFS, "split": "file-order"}
    options |= movielens_1m()
    settings = resolve_settings(None, {"model": "itemknn"}, options)
    rows = prepare_experiment(settings, {}, Registry()).rows

    def ours() -> list[float]:
        # A new cache each time. Making MLflow's database is no part of a run, so that stays.
        rmtree(Workspace.at(workspace).stages, ignore_errors=True)
        run = recbench.evaluate("itemknn", options=options, workspace=workspace, progress=False)
        found = run.results.query("slice == 'all'").set_index("metric")["clean"]
        return [found[f"{metric}@{k}"] for metric, k in NAMES]

    with TemporaryDirectory() as folder:
        workspace = Path(folder, "workspace")
        _write_atomic_files(rows, Path(folder, "ratings"))
        # Libraries are imported, and the database made, before the clock starts.
        ours()
        rivals = {users: partial(_recbole, folder, users, rows) for users in USERS_AT_ONCE}
        seconds, answers = race(
            {"ours": ours, **{f"{n:,} users": run for n, run in rivals.items()}}
        )
    best = min(seconds.keys() - {"ours"}, key=seconds.__getitem__)
    # Items are numbered otherwise, so another of several equally near ones may be a neighbour.
    apart = agreement("The whole run", answers["ours"], answers[best], 1e-3)
    detail = (
        f"{len(rows.table):,} ratings; {seconds['ours']:.1f} s against {seconds[best]:.1f} s at "
        f"RecBole's best batch of {best}; {len(NAMES)} metrics differ by at most {apart:.0e}"
    )
    name, ratio = "ItemKNN from file to metrics, MovieLens-1M", seconds[best] / seconds["ours"]
    return Row(name, "RecBole's whole run", ratio, 3, detail)


def _write_atomic_files(rows: Rows, folder: Path) -> None:
    """RecBole gets the rows ready split, and no column that it would not use."""
    folder.mkdir()
    for part in PARTS:
        pairs = rows.labelled(part)[["user_id", "item_id"]].add_suffix(":token")
        pairs.to_csv(folder / f"{folder.name}.{part}.inter", sep="\t", index=False)


def _recbole(folder: str, users_at_once: int, rows: Rows) -> list[float]:
    """Its quick start, less all that ItemKNN can do without: an epoch, validation, a checkpoint."""
    settings: dict[str, Any] = {"data_path": folder, "benchmark_filename": list(PARTS)}
    settings |= {"k": NEIGHBOURS, "metrics": list(METRICS.values()), "topk": CUTOFFS}
    settings |= {"device": torch.device("cpu"), "use_gpu": False, "checkpoint_dir": folder}
    settings |= {"eval_batch_size": users_at_once * (len(rows.titles) + 1)}
    settings |= {"metric_decimal_place": 12, "train_neg_sample_args": None}
    config = Config(model=ItemKNN, dataset="ratings", config_dict=settings)
    train, _, test = data_preparation(config, create_dataset(config))
    with (
        patch("recbole.trainer.trainer.get_tensorboard"),
        patch.object(np, "float", float, create=True),
    ):
        trainer = Trainer(config, ItemKNN(config, train.dataset))
        found = trainer.evaluate(test, load_best_model=False)
    return [found[f"{METRICS[metric].lower()}@{k}"] for metric, k in NAMES]
