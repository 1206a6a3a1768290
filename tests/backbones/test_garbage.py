"""A tensor in a cycle stays until garbage is collected, which a command seldom does."""

import gc

import pytest
import torch

from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.opening import open_model
from recbench.backbones.options import BackboneOptions
from recbench.llm import Choices
from recbench.training import Training
from support.ratings import TITLES

NAMES = Choices([f" {title}" for title in TITLES.values()])
WORK = {
    "likelihoods": lambda llm, text: llm.loglikelihood([(text, " Red River")]),
    "embeddings": lambda llm, text: llm.embed([text]),
    "greedy": lambda llm, text: llm.generate([text], max_tokens=4),
    "beams": lambda llm, text: llm.generate([text], max_tokens=4, n=2),
    "choices": lambda llm, text: llm.generate([text], n=2, choices=NAMES),
}


@pytest.fixture(scope="module")
def llm(any_backbone, tmp_path_factory):
    backbone = resolve_backbone(BackboneOptions(name=str(any_backbone)))
    return open_model(backbone, "cpu", tmp_path_factory.mktemp("garbage") / "stages", 0)


def tensors_in_cycles(work):
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        work()
        gc.collect()
        return sum(issubclass(type(each), torch.Tensor) for each in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@pytest.mark.parametrize("kind", WORK)
def test_answering_leaves_no_tensor_behind(llm, kind):
    WORK[kind](llm, "The model loads:")
    assert tensors_in_cycles(lambda: WORK[kind](llm, "Liked:")) == 0


def test_more_steps_of_training_leave_no_more_tensors_behind(llm):
    def train(epochs):
        llm.finetune([("Liked:", " Red River")], name="brief", training=Training(epochs=epochs))

    train(1)
    assert tensors_in_cycles(lambda: train(6)) == tensors_in_cycles(lambda: train(2))
