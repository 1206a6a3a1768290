"""Each way of using GPUs gives nearly the scores of a CPU, and an empty leak changes none."""

import numpy as np
import pytest
import torch

from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.local.loading import load_network
from recbench.backbones.local.stepping import CachedSteps, fastest_steps
from recbench.backbones.options import BackboneOptions
from support import backbones


def on_gpus(count, **options):
    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    skip = pytest.mark.skipif(found < count, reason=f"needs {count} CUDA GPU(s)")
    return pytest.param({f"backbone.{key}": options[key] for key in options}, marks=skip)


@pytest.mark.parametrize(
    "options",
    [
        on_gpus(1, precision="bf16", gradient_checkpointing=True, micro_batch=5),
        on_gpus(1, precision="fp16"),
        on_gpus(1, precision="bf16", four_bit=True, tolerance=2.0),
        on_gpus(2, processes=2),
        on_gpus(2, shards=2),
    ],
    ids=str,
)
def test_gpus_agree_with_the_cpu(run, options, tmp_path):
    llama = backbones.save("llama", tmp_path, hidden_size=64, num_hidden_layers=4)
    on_gpu, on_cpu = (
        run("tallrec", "in-domain", own, backbone=llama, device=device).predictions
        for own, device in ((options, "cuda"), (options | {"backbone.shards": 1}, "cpu"))
    )
    for arm in ("clean", "dirty"):
        assert np.corrcoef(on_gpu[arm], on_cpu[arm])[0, 1] > 0.9
    dropping = options | {"model.lora.dropout": 0.1}
    empty = run("tallrec", "none", dropping, backbone=llama, device="cuda").predictions
    assert empty["clean"].equals(empty["dirty"])


@pytest.mark.parametrize("options", [on_gpus(1), on_gpus(2, shards=2)], ids=str)
def test_writing_on_gpus_keeps_its_cache(options, tmp_path):
    llama = backbones.save("llama", tmp_path, hidden_size=64, num_hidden_layers=4)
    held = BackboneOptions(name=str(llama), shards=options.get("backbone.shards", 1))
    assert fastest_steps(load_network(resolve_backbone(held), "cuda:0")) is CachedSteps
