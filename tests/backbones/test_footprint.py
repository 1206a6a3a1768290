import pytest
import torch
from rich.console import Console

from recbench import sweep
from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.footprint import KNOWN, dimensions_in
from recbench.backbones.local.loading import load_network
from recbench.backbones.options import BackboneOptions
from recbench.reporting.console import to_terminal
from recbench.reporting.views.plan import plan_view
from support import backbones


@pytest.mark.parametrize("held", [{}, {"precision": "bf16"}, {"four_bit": True}], ids=str)
def test_the_estimate_of_the_weights_is_what_loading_takes(held, tmp_path):
    options = BackboneOptions(name=str(backbones.save("llama", tmp_path, hidden_size=64)), **held)
    weights = list(load_network(resolve_backbone(options), "cpu").model.parameters())
    scales = [weight.quant_state.absmax for weight in weights if weight.dtype == torch.uint8]
    loaded = sum(tensor.nbytes for tensor in [*weights, *scales])
    assert dimensions_in(tmp_path).weights_bytes(options) == pytest.approx(loaded, rel=0.01)


@pytest.mark.parametrize("name", [name for name in KNOWN if KNOWN[name].parameters > 1e9])
def test_a_listed_shape_adds_up_to_its_parameters(name):
    size = KNOWN[name]
    a_layer = (size.parameters - size.embeddings) / size.layers
    attention = (a_layer - 3 * size.width * size.inner_width) / size.width**2
    # Queries and outputs are square; keys and values are as large, or grouped.
    assert 2.05 < attention < 4.05


def test_a_dry_run_sizes_the_large_backbones_and_names_what_they_need(tmp_path):
    def planned(**options):
        arguments = {"preset": "paper", "seeds": 1, "workspace": tmp_path, "progress": False}
        plan = sweep("backbones", dry_run=True, options=options, **arguments)
        console = Console(record=True)
        to_terminal(plan_view(plan), console)
        return {need.name: need for need in plan.backbones}, console.export_text()

    needs, text = planned()
    vicuna = needs["lmsys/vicuna-7b-v1.5"]
    assert vicuna.weights_bytes == 2 * 6.73e9 < vicuna.training_bytes < 24e9
    assert [name for name in needs if needs[name].gpus > 1] == ["meta-llama/Llama-3.1-70B"]
    for words in ("13.5 GB in bf16", "16 rows of 256", "allow_pickle=true", "--device cuda:0"):
        assert words in text
    needs, text = planned(**{"backbone.allow_pickle": True, "backbone.four_bit": True})
    assert needs[vicuna.name].weights_bytes < vicuna.weights_bytes / 3
    assert "allow_pickle=true" not in text
