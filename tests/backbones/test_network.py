"""Logits and losses, against the plain Transformers forward pass."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from recbench import InputError, RunError
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.llm import Prompt
from recbench.llm.prompts import like_prompts
from support import backbones
from support.backbones import identify
from support.ratings import rows_of

SHORT = Prompt("Liked ", ("Red River",), ". Yes or No:")
LONG = Prompt("Liked ", ("Blue City", "Cold Night") * 30, ". Yes or No:")


def assert_matches_the_plain_forward_pass(folder):
    encoder, network = load_encoder(identify(folder)), load_network(identify(folder), "cpu")
    plain = AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)
    questions = encoder.questions([LONG, SHORT])
    alone = [plain(torch.tensor([q.tokens])).logits[0, -1, [q.yes, q.no]] for q in questions]
    np.testing.assert_allclose(network.read_answers(questions), np.array(alone), rtol=0, atol=1e-4)
    np.testing.assert_allclose(network.answer_logits(questions), np.array(alone), rtol=0, atol=1e-4)

    records = encoder.completions([(SHORT, " Wild Storm"), (LONG, " No")])
    for record, loss in zip(records, network.target_losses(records), strict=True):
        labels = [-100] * record.target_start + record.tokens[record.target_start :]
        expected = plain(torch.tensor([record.tokens]), labels=torch.tensor([labels])).loss
        assert float(loss) == pytest.approx(float(expected), abs=1e-4)
    return network


def test_a_prompt_scores_the_same_alone_and_beside_a_much_longer_one(any_backbone):
    assert assert_matches_the_plain_forward_pass(any_backbone).uses_shortcut


def test_the_default_backbone_scores_a_prompt_the_same_in_any_company():
    pythia = identify("EleutherAI/pythia-14m")
    network = load_network(pythia, "cpu")
    prompts = like_prompts(rows_of().labelled("train")[:60])
    questions = load_encoder(pythia).questions([LONG, *prompts])
    alone = np.concatenate([network.read_answers([question]) for question in questions])
    together = network.read_answers(questions)
    # Where a processor rounds a small batch in another way, Pythia magnifies that to 6e-4.
    np.testing.assert_allclose(together, alone, rtol=0, atol=2e-3)
    assert network.decoder
    network.decoder = None
    np.testing.assert_allclose(network.read_answers(questions), together, rtol=0, atol=1e-2)


def test_a_model_that_rescales_its_logits_gets_its_full_forward_pass(tmp_path):
    folder = backbones.save("cohere", tmp_path, logit_scale=0.25)
    assert not assert_matches_the_plain_forward_pass(folder).uses_shortcut


def test_a_model_that_is_not_causal_is_refused(tmp_path):
    with pytest.raises(InputError, match="not causal"):
        load_network(identify(backbones.save("bert", tmp_path)), "cpu")


def test_missing_weights_are_never_made_up(neox, tmp_path):
    folder = shutil.copytree(neox, tmp_path / "copy")
    weights = load_file(folder / "model.safetensors")
    del weights["gpt_neox.final_layer_norm.weight"]
    save_file(weights, folder / "model.safetensors")
    assert identify(folder).key != identify(neox).key
    with pytest.raises(InputError, match="lacks 1 weights"):
        load_network(identify(folder), "cpu")


def test_a_folder_that_is_no_model_is_refused(neox, tmp_path):
    with pytest.raises(InputError, match="has no config"):
        identify(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        identify(tmp_path / "absent")
    shutil.copy(neox / "config.json", tmp_path)
    with pytest.raises(InputError, match="Cannot load the backbone"):
        load_network(identify(tmp_path), "cpu")
    with pytest.raises(InputError, match="tokenizer"):
        load_encoder(identify(tmp_path))


def test_a_model_of_another_kind_is_refused_before_any_training(run, neox, tmp_path):
    folder = shutil.copytree(neox, tmp_path / "t5")
    (folder / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(InputError, match="it is a t5 model"):
        run("binllm", backbone=folder, workspace=tmp_path)
    assert not (tmp_path / ".recbench/stages/hash").exists()


def test_a_leak_that_diverges_in_its_last_step_is_blamed(run):
    options = {"leak.training.learning_rate": 1e30, "leak.training.batch_size": 1000}
    with pytest.raises(RunError, match=r"dirty arm.*after the leak"):
        run("tallrec", "in-domain", options)
