import logging
import os
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from recbench_plugins.models._hash_network import straight_through_sign
from recbench_plugins.models.baselines import ItemRate
from support.commands import trained
from support.files import save
from support.ratings import generate, write_ratings


def auc(evaluation, rows="all"):
    return evaluation.results.set_index(["metric", "slice"]).loc["auc", rows]


def test_item_rate_in_a_worked_example():
    model = ItemRate(ItemRate.Options(), context=None)
    model.fit(pd.DataFrame({"item_id": list("aaab"), "label": [1, 1, 1, 0]}), valid=None)
    scores = model.score(pd.DataFrame({"item_id": ["a", "b", "cold"]}))
    assert scores.tolist() == pytest.approx([(3 + 1.5) / 5, (0 + 1.5) / 3, 0.75])


def test_the_sign_passes_gradients_straight_through():
    values = torch.tensor([-0.3, 0.0, 0.8], requires_grad=True)
    signs = straight_through_sign(values)
    (signs * torch.tensor([2.0, 3.0, 4.0])).sum().backward()
    assert signs.tolist() == [-1, 1, 1]
    assert values.grad.tolist() == [2, 3, 4]


def test_the_hash_model_learns_planted_tastes_with_binary_codes(run):
    evaluation = run("binllm-hash")
    assert auc(evaluation).clean > 0.75
    assert set(evaluation.predictions.clean) <= set(range(-8, 9, 2))


def test_binllm_learns_from_its_codes_what_titles_cannot_tell(run, tmp_path):
    untitled = write_ratings(tmp_path, titles={str(item): "Red River" for item in range(30)})
    options = {"model.hash.training.epochs": 150, "model.codes.epochs": 15}
    binllm = run("binllm", options=options | {"model.codes.learning_rate": 1e-2}, data=untitled)
    assert auc(binllm).clean > 0.75
    assert auc(run("tallrec", data=untitled)).clean < 0.6


def test_tallrec_is_binllms_first_stage(run, main_run):
    assert "tuning" not in trained(run("tallrec", "mixed"))


@pytest.mark.parametrize(
    "options",
    [{"model.notation": "binary"}, {"model.notation": "spaced"}, {"model.slots": "inline"}],
)
def test_the_notation_and_its_place_reach_the_prompt(run, main_run, options):
    other = run("binllm", options=options)
    assert trained(other) == ["tuning", "scores"]
    assert not other.predictions.clean.equals(main_run.predictions.clean)


def test_bpr_learns_and_its_leak_lifts_seen_rows(run, tmp_path):
    options = {"leak.in_domain": 0.4, "model.training.learning_rate": 0.02}
    data = write_ratings(tmp_path, generate(users=100))
    evaluation = run("bpr", "in-domain", options, data=data)
    assert auc(evaluation).clean > 0.65
    assert auc(evaluation, "seen").ci[0] > 0


def test_bprs_arms_start_from_the_same_vectors(run):
    predictions = run("bpr", "in-domain", {"model.training.epochs": 0}).predictions
    assert predictions.clean.nunique() > 100
    assert predictions.clean.equals(predictions.dirty)


def test_recbole_keeps_odd_ids_apart_and_leaves_no_trace(run, tmp_path, monkeypatch):
    odd = ["007", "000255478X", "NA", "[PAD]", "7"]
    events = generate().replace(
        {"user_id": dict(zip(["u0", "u1", "u2", "u3", "u4"], odd, strict=True))}
    )
    events = events.replace({"item_id": dict(zip("0128", odd, strict=False)) | {"7": "seven"}})
    data = save(tmp_path, events.to_csv(index=False), "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "as-it-was")
    monkeypatch.setattr(sys, "argv", ["recbench", "--embedding_size=broken"])
    handlers = list(logging.root.handlers)
    evaluation = run("bpr", options={"model.training.epochs": 2}, data=data)
    predictions = pd.read_parquet(evaluation.to_dict()["predictions"])
    assert set(odd) <= set(predictions.user_id)
    assert set(odd[:4]) <= set(predictions.item_id)
    assert predictions.clean.is_unique
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "as-it-was"
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert (logging.root.handlers, logging.root.manager.disable) == (handlers, 0)
    assert "float" not in vars(np)
