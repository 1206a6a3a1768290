"""A user's own adapter on a backbone, against plain PEFT."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import AdaLoraConfig, IA3Config, LoHaConfig, LoKrConfig, LoraConfig
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

from recbench import InputError
from recbench.backbones import given_adapter
from recbench.backbones.given_adapter import base_of, read_adapter
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.local.reference import Reference
from recbench.backbones.opening import checked_backbone
from recbench.backbones.options import BackboneOptions
from recbench.backbones.prompt import as_prompt
from support import backbones
from support.adapters import plainly, reconfigure, save_adapter, yes_and_no

pytestmark = pytest.mark.filterwarnings("ignore:::peft")

PROMPTS = ['Liked "Up".\n\n### Response:\n', 'Enjoy "Heat"? Yes or No:\n']
SOME = ["q_proj", "v_proj"]
COMMIT = "a" * 40
KINDS = {
    "query and value": LoraConfig(target_modules=SOME, lora_alpha=16, lora_dropout=0.5),
    "rsLoRA": LoraConfig(target_modules=SOME, use_rslora=True, rank_pattern={"q_proj": 2}),
    "DoRA": LoraConfig(target_modules="all-linear", use_dora=True),
    "saved head": LoraConfig(target_modules=SOME, modules_to_save=["lm_head", "norm"]),
    "saved embeddings": LoraConfig(target_modules=SOME, modules_to_save=["embed_tokens"]),
    "tied head": LoraConfig(target_modules=["lm_head", "up_proj"]),
    "tied embeddings": LoraConfig(target_modules=["embed_tokens"]),
    "some tokens": LoraConfig(target_modules=SOME, trainable_token_indices=list(range(200, 380))),
    "AdaLoRA": AdaLoraConfig(target_modules=SOME, total_step=10),
    "IA3": IA3Config(),
    "LoHa": LoHaConfig(target_modules=SOME),
    "LoKr": LoKrConfig(target_modules=SOME),
}


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    return backbones.save("llama", tmp_path_factory.mktemp("tied"), tie_word_embeddings=True)


@pytest.fixture(scope="module")
def original(tied, tmp_path_factory):
    return save_adapter(tied, tmp_path_factory.mktemp("original"))


@pytest.fixture
def adapter(original, tmp_path):
    return shutil.copytree(original, tmp_path / "adapter")


def options(base, adapter, **others):
    return BackboneOptions(name=str(base), adapter=str(adapter), **others)


def opened(base, adapter, **others):
    backbone = checked_backbone(options(base, adapter, **others))
    return backbone, load_encoder(backbone).questions(list(map(as_prompt, PROMPTS)))


def expected(base, adapter, **loading):
    model = plainly(base, adapter, **loading)
    return np.array([yes_and_no(*model, prompt) for prompt in PROMPTS])


def test_each_architecture_answers_as_plain_peft_does(any_backbone, tmp_path):
    backbone, questions = opened(any_backbone, save_adapter(any_backbone, tmp_path))
    logits = load_network(backbone, "cpu").read_answers(questions)
    assert logits == pytest.approx(expected(any_backbone, tmp_path), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_answers_as_plain_peft_does(tied, tmp_path, kind):
    backbone, questions = opened(tied, save_adapter(tied, tmp_path, KINDS[kind]))
    wanted = expected(tied, tmp_path)
    assert load_network(backbone, "cpu").read_answers(questions) == pytest.approx(wanted, abs=1e-4)
    assert Reference(backbone, "cpu").answer_logits(questions, None) == pytest.approx(
        wanted, abs=1e-4
    )
    assert abs(load_network(backbone.base, "cpu").read_answers(questions) - wanted).max() > 1e-3


def test_in_four_bits_it_acts_beside_the_weights_as_in_qlora(tied, adapter):
    from transformers import BitsAndBytesConfig

    backbone, questions = opened(tied, adapter, four_bit=True)
    four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = plainly(tied, adapter, quantization_config=four_bits, device_map="cpu")
    for layer in model[0].modules():
        vars(layer)["support_avx512bf16_for_cpu"] = False
    wanted = np.array([yes_and_no(*model, prompt) for prompt in PROMPTS])
    assert load_network(backbone, "cpu").read_answers(questions) == pytest.approx(wanted, abs=1e-3)


def test_only_a_line_break_takes_the_space_before_the_answer(neox):
    encoder = load_encoder(backbones.identify(neox))
    for ending, answer in {":": " Yes", ":\n": "Yes", ":\n\n": "Yes", ": ": " Yes"}.items():
        [question] = encoder.questions([as_prompt(f"Response{ending}")])
        whole = encoder.tokenizer.encode(f"Response{ending}{answer}")
        assert [*question.tokens, question.yes] == whole[: len(question.tokens) + 1]


def test_the_key_follows_the_files_and_not_their_place(tied, original, adapter):
    def key(folder):
        return checked_backbone(options(tied, folder)).key

    assert key(adapter) == key(original) != backbones.identify(tied).key
    assert key(save_adapter(tied, adapter, seed=1)) != key(original)
    assert key(adapter) != key(reconfigure(adapter, lora_alpha=9))


def test_the_files_are_hashed_once_and_not_for_a_check(tied, original, monkeypatch):
    hashed = []
    monkeypatch.setattr(given_adapter, "file_digest", lambda file: hashed.append(file.name))
    read_adapter(options(tied, original))
    backbone = checked_backbone(options(tied, original))
    assert backbone.key == replace(backbone).key
    assert hashed == ["adapter_config.json", "adapter_model.safetensors"]


def test_a_pickle_needs_consent(tied, original, tmp_path):
    save_adapter(tied, tmp_path, safe_serialization=False)
    with pytest.raises(InputError, match=r"only pickled weights.*allow_pickle"):
        opened(tied, tmp_path)
    # As the PEFT of early 2023 wrote it.
    reconfigure(tmp_path, enable_lora=None, merge_weights=False)
    backbone, questions = opened(tied, tmp_path, allow_pickle=True)
    logits = load_network(backbone, "cpu").read_answers(questions)
    assert logits == pytest.approx(expected(tied, original), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "peft_type is PREFIX_TUNING"),
        ({"task_type": "SEQ_CLS"}, "task_type is SEQ_CLS"),
        ({"alora_invocation_tokens": [5]}, "alora_invocation_tokens, it cannot be merged"),
        ({"init_lora_weights": "pissa"}, "changed the base model's weights"),
        ({"use_newer_lora": True}, "does not know its option use_newer_lora"),
        ({"r": 4}, r"has the shape \[8, 32\], where the backbone needs \[4, 32\]"),
        ({"target_modules": SOME}, r"its model\.layers\.0\..* has no place there"),
        ({"target_modules": ["c_attn"]}, "c_attn.* not found"),
        ({"modules_to_save": ["lm_head"]}, r"it lacks lm_head\.weight"),
        ({"trainable_token_indices": [9000]}, "another vocabulary"),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
def test_what_cannot_be_honoured_is_refused(tied, adapter, change, message):
    with pytest.raises(InputError, match=message):
        opened(tied, reconfigure(adapter, **change))


def test_weights_that_are_missing_damaged_or_not_finite_are_refused(tied, adapter):
    file = adapter / "adapter_model.safetensors"
    (name, first), *rest = load_file(file).items()
    save_file(dict(rest) | {name: first * torch.nan}, file)
    with pytest.raises(InputError, match=r"adapter .* NaN"):
        load_network(opened(tied, adapter)[0], "cpu")
    rest = {name: weight.clone() for name, weight in rest}
    save_file(rest, file)
    with pytest.raises(InputError, match=f"it lacks {name.removeprefix('base_model.model.')}"):
        opened(tied, adapter)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be read"):
        opened(tied, adapter)


def test_a_larger_vocabulary_is_refused_but_a_padding_token_is_not(tied, adapter, tmp_path):
    with pytest.raises(InputError, match="another vocabulary than the backbone's 380 tokens"):
        opened(tied, save_adapter(tied, tmp_path / "resized", vocabulary=390))
    tokenizer = AutoTokenizer.from_pretrained(tied)
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    tokenizer.save_pretrained(adapter)
    assert opened(tied, adapter)[0].given_adapter
    tokenizer.add_tokens(["<a_1>"])
    tokenizer.save_pretrained(adapter)
    with pytest.raises(InputError, match="such as '<a_1>'"):
        opened(tied, adapter)


@pytest.mark.parametrize(
    ("made_for", "backbone", "is_compared"),
    [
        ("Qwen/Qwen2.5-0.5B", "qwen/qwen2.5-0.5b@main", True),
        ("gpt2", "openai-community/gpt2", True),
        (f"/hub/models--Qwen--Qwen2.5-0.5B/snapshots/{COMMIT}", "Qwen/Qwen2.5-0.5B", True),
        ("/data/llama-7b", "huggyllama/llama-7b", False),
        ("Qwen/Qwen2.5-0.5B", "/data/qwen", False),
        (None, "Qwen/Qwen2.5-0.5B", False),
    ],
)
def test_names_that_agree_or_cannot_be_compared_pass(adapter, made_for, backbone, is_compared):
    found = read_adapter(options(backbone, reconfigure(adapter, base_model_name_or_path=made_for)))
    assert ("could not be compared" in " ".join(found.notes(backbone, None))) != is_compared


def test_another_revision_of_its_base_gets_a_warning(adapter):
    reconfigure(adapter, base_model_name_or_path="our/model", revision=COMMIT)
    found = read_adapter(options("our/model", adapter))
    assert len(list(found.notes("our/model", COMMIT))) == 1
    assert "this is revision bbb" in " ".join(found.notes("our/model", "b" * 40))


def test_another_base_is_refused_by_name_or_else_by_shape(adapter, neox, tmp_path):
    reconfigure(adapter, base_model_name_or_path="Qwen/Qwen2.5-0.5B")
    with pytest.raises(InputError, match=r"made for Qwen/Qwen2.5-0.5B, and .*0.5B-Instruct"):
        read_adapter(options("Qwen/Qwen2.5-0.5B-Instruct", adapter))
    with pytest.raises(InputError, match=r"made for Qwen/Qwen2.5-0.5B, does not fit"):
        opened(neox, adapter)
    card = tmp_path / "recbench-leak.json"
    card.write_text(json.dumps({"base": "Qwen/Qwen2.5-0.5B"}))
    assert read_adapter(options(tmp_path, adapter))
    card.write_text(json.dumps({"base": "our/other"}))
    with pytest.raises(InputError, match="a contaminated our/other"):
        read_adapter(options(tmp_path, adapter))


def test_the_base_comes_from_the_adapter_if_it_can_be_had(tied, adapter):
    def base(name, revision=None):
        return base_of(str(reconfigure(adapter, base_model_name_or_path=name, revision=revision)))

    assert base(str(tied)) == str(tied)
    assert base("our/model", "step3000") == "our/model@step3000"
    assert base(f"/hub/models--our--model/snapshots/{COMMIT}") == f"our/model@{COMMIT}"
    with pytest.raises(InputError, match=r"/data/llama, which is not on this machine.*--backbone"):
        base("/data/llama")
    with pytest.raises(InputError, match="names no base model"):
        base(None)


def test_a_folder_of_the_other_kind_is_pointed_to_its_flag(tied, adapter):
    with pytest.raises(InputError, match="Give it as --adapter"):
        backbones.identify(adapter)
    with pytest.raises(InputError, match="give it as --backbone"):
        opened(tied, tied)
