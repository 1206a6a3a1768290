import numpy as np
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForCausalLM

from recbench import RunError
from recbench.backbones.encoding import Completion
from recbench.backbones.forward.network import Network
from recbench.backbones.local import adapters
from recbench.backbones.local.adapters import attach, load_adapter
from recbench.backbones.local.finetuning import Finetuning, train_adapter
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.cache.stages import Stage
from recbench.llm import Lora, tuning
from recbench.llm.batch import PromptBatch
from recbench.llm.prompts import like_prompts
from recbench.llm.tuning import TuningJob
from recbench.training import Training
from support.backbones import identify, save
from support.ratings import rows_of

ROWS = rows_of().labelled("train")[:16].assign(prompt=like_prompts)
TEXTS = [(row.prompt, " Yes" if row.label else " No") for row in ROWS.itertuples()]
BRIEFLY = Training(epochs=2, batch_size=6, learning_rate=3e-3)


def as_stage(folder):
    return Stage("test", folder.name, folder, {}, reused=False)


def contaminate(clean, folder, training=BRIEFLY):
    train_adapter(Finetuning(clean, Lora(), training, 0, TEXTS), "cpu", folder)
    return as_stage(folder)


def tune(backbone, folder, previous=None, training=BRIEFLY, score="yes-minus-no"):
    folder.mkdir()
    lora, batches = Lora(layers="attention"), (PromptBatch(list(ROWS.prompt)),) * 2
    job = TuningJob(backbone, lora, training, 0, folder.name, previous, score, ROWS, ROWS, batches)
    tuning.tune(job, "cpu", folder)
    return as_stage(folder)


def logits(backbone, network=None):
    questions = load_encoder(backbone).questions(list(ROWS.prompt))
    return (network or load_network(backbone, "cpu")).read_answers(questions)


def test_clean_dirty_clean_and_merged_against_unmerged(any_backbone, tmp_path):
    clean = identify(any_backbone)
    kept = load_network(clean, "cpu")
    first = logits(clean, kept)
    merged = logits(clean.with_adapter(contaminate(clean, tmp_path)))
    assert np.abs(merged - first).max() > 0.1
    assert np.array_equal(logits(clean), first)
    assert np.array_equal(logits(clean, kept), first)

    # PEFT's own loader, with no merging, is the independent reading.
    unmerged = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(any_backbone), tmp_path
    )
    network = Network(unmerged.get_base_model().eval(), "unmerged")
    np.testing.assert_allclose(logits(clean, network), merged, rtol=0, atol=1e-4)


def test_the_leak_trains_the_answers_that_are_scored(any_backbone, tmp_path):
    clean = identify(any_backbone)
    adapter = contaminate(clean, tmp_path, Training(epochs=70, learning_rate=1e-2))
    yes, no = logits(clean.with_adapter(adapter)).T
    assert np.mean((yes > no) == ROWS.label) > 0.9


def test_a_saved_adapter_gives_the_trained_scores_in_a_fresh_model(neox, tmp_path, monkeypatch):
    clean = identify(neox)
    trained, fresh = load_network(clean, "cpu"), load_network(clean, "cpu")
    monkeypatch.setattr(tuning, "load_network", lambda *_: trained)
    load_adapter(fresh.model, tune(clean, tmp_path / "adapter"), clean)
    assert logits(clean, fresh).tolist() == logits(clean, trained).tolist()
    assert logits(clean, fresh).tolist() != logits(clean).tolist()


@pytest.mark.parametrize("fault", ["renamed", "missing", "reshaped"])
def test_an_adapter_with_a_mismatched_key_is_refused(neox, tmp_path, fault):
    clean = identify(neox)
    file = contaminate(clean, tmp_path).folder / "adapter_model.safetensors"
    weights = load_file(file)
    name, weight = weights.popitem()
    weights |= {"renamed": {name + "x": weight}, "missing": {}, "reshaped": {name: weight[:1]}}[
        fault
    ]
    save_file(weights, file)
    with pytest.raises(RunError, match=r"its key .* does not match"):
        load_adapter(load_network(clean, "cpu").model, as_stage(tmp_path), clean)


def test_an_adapter_tuned_on_the_clean_backbone_is_refused_by_the_dirty_one(neox, tmp_path):
    clean = identify(neox)
    dirty = clean.with_adapter(contaminate(clean, tmp_path))
    adapter = tune(clean, tmp_path / "tuned")
    with pytest.raises(RunError, match="trained on another backbone"):
        load_adapter(load_network(dirty, "cpu").model, adapter, dirty)


def test_each_stage_moves_only_the_parameters_that_it_declares(neox, tmp_path, monkeypatch):
    moved, fit = [], adapters.fit

    def watched(plan, folder):
        before = {name: value.clone() for name, value in plan.module.state_dict().items()}
        facts = fit(plan, folder)
        after = plan.module.state_dict()
        changed = (name for name in after if not torch.equal(before[name], after[name]))
        moved.append({name.removeprefix("0.") for name in changed})
        return facts

    def weights_of(*layers):
        return {
            f"base_model.model.gpt_neox.layers.{depth}.{layer}.lora_{half}.default.weight"
            for depth in (0, 1)
            for layer in layers
            for half in "AB"
        }

    monkeypatch.setattr(adapters, "fit", watched)
    dirty = identify(neox).with_adapter(contaminate(identify(neox), tmp_path))
    tune(dirty, tmp_path / "second", previous=tune(dirty, tmp_path / "first"))
    attention = weights_of("attention.query_key_value", "attention.dense")
    everything = attention | weights_of("mlp.dense_h_to_4h", "mlp.dense_4h_to_h")
    assert moved == [everything, attention, attention]


def test_the_second_stage_starts_from_the_first(neox, tmp_path):
    first = tune(identify(neox), tmp_path / "first")
    second = tune(identify(neox), tmp_path / "second", first, Training(epochs=0))
    weights = [load_file(stage.folder / "adapter_model.safetensors") for stage in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("score", ["yes-minus-no", "yes"])
def test_tuning_trains_the_score_that_is_read(neox, tmp_path, score):
    clean = identify(neox)
    thorough = Training(epochs=40, learning_rate=1e-2)
    network = load_network(clean, "cpu")
    load_adapter(network.model, tune(clean, tmp_path / "a", None, thorough, score), clean)
    yes, no = logits(clean, network).T
    assert roc_auc_score(ROWS.label, yes if score == "yes" else yes - no) > 0.95


@pytest.mark.parametrize("architecture", ["gpt_neox", "gpt2", "llama"])
def test_new_tokens_get_the_losses_and_gradients_that_peft_gives(architecture, tmp_path):
    network = load_network(identify(save(architecture, tmp_path)), "cpu")
    size = len(network.head.weight)
    adapted = attach(network.model, Lora(), 0, new_tokens=[size, size + 1, size + 2])
    weights = [weight for weight in adapted.parameters() if weight.requires_grad]
    with torch.no_grad():
        for weight in weights:
            weight += 0.1 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    tokens = [5, size, 7, size + 2, 0, size + 1]
    ours = network.target_losses([Completion(tokens, 1, 0)]).mean()
    theirs = adapted(torch.tensor([tokens]), labels=torch.tensor([tokens])).loss
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(loss, weights) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
