import numpy as np
import pandas as pd
import pytest
import torch

from recbench import InputError, RunError
from recbench.training import Batches, Plan, Training, fit, loop
from recbench.training.devices import choose_device
from recbench.training.plan import warm_cosine

ROWS = pd.DataFrame({"user_id": list("abcdefghij"), "item_id": "x", "label": [0, 1] * 5})


def make_plan(interrupt_at=None, poisoned_row=None, epochs=4, **extra):
    torch.manual_seed(0)
    inputs = torch.randn(10, 4)
    if poisoned_row is not None:
        inputs[poisoned_row] = torch.nan
    module = torch.nn.Sequential(torch.nn.Dropout(0.3), torch.nn.Linear(4, 1))
    steps = []

    def losses(rows, step):
        if step == interrupt_at:
            raise KeyboardInterrupt
        steps.append(step)
        return (module(inputs[rows])[:, 0] - 1) ** 2

    optimizer = torch.optim.AdamW(module.parameters(), 0.1)
    batches = Batches(10, Training(epochs=epochs, batch_size=3), seed=1)
    plan = Plan("a toy", module, optimizer, batches, losses, ROWS, 1, schedule=warm_cosine, **extra)
    return plan, steps


def test_every_epoch_holds_each_row_once_in_a_new_order():
    lengths = np.random.default_rng(0).integers(5, 50, 1001)
    batches = Batches(1001, Training(epochs=2, batch_size=8), 0, lengths)
    order = np.concatenate([batches[step] for step in range(batches.steps)])
    assert sorted(order[:1001]) == sorted(order[1001:]) == list(range(1001))
    assert order[:1001].tolist() != order[1001:].tolist()


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    whole, _ = make_plan()
    whole_facts = fit(whole, tmp_path)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(make_plan(interrupt_at=6)[0], tmp_path)
    resumed, steps = make_plan()
    assert fit(resumed, tmp_path) == whole_facts
    assert steps == list(range(6, 16))
    assert torch.equal(resumed.module[1].weight, whole.module[1].weight)


def test_the_best_epoch_is_kept_and_patience_ends_training(tmp_path):
    labels, weights = ROWS.label.to_numpy(), []

    def score():
        weights.append(plan.module[1].weight.clone())
        return labels if len(weights) == 2 else -labels

    plan, _ = make_plan(epochs=9, validation=(ROWS, score), patience=2)
    facts = fit(plan, tmp_path)
    assert facts["valid_auc"] == [(4, 0.0), (8, 1.0), (12, 0.0), (16, 0.0)]
    assert torch.equal(plan.module[1].weight, weights[1])
    assert not torch.equal(weights[1], weights[3])


def test_a_nan_loss_names_its_row(tmp_path):
    with pytest.raises(RunError, match=r"loss is NaN .* a toy, on training row 7 \(user h, item x"):
        fit(make_plan(poisoned_row=7)[0], tmp_path)


def test_auto_takes_cuda_when_present_and_names_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Imagined GPU")
    assert choose_device("auto").description == "cuda:0 (Imagined GPU)"
    assert choose_device("cpu").name == "cpu"
    with pytest.raises(InputError, match="only 1 CUDA GPU"):
        choose_device("cuda:1")


def test_a_missing_device_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").name == "cpu"
    with pytest.raises(InputError, match="'cuda' is missing"):
        choose_device("cuda")
