"""The search over a trie, against brute force and against Transformers' constrained beams."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import GenerationConfig, LlamaConfig

from recbench import RunError
from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.forward.branches import Branches
from recbench.backbones.forward.network import Network
from recbench.backbones.local import choosing, stepping
from recbench.backbones.opening import open_model
from recbench.backbones.options import BackboneOptions
from recbench.llm import Choices
from support import backbones
from support.ratings import TITLES

# Of many lengths, with shared starts. Some are the start of others.
NAMES = [f" {title}{tail}" for title in TITLES.values() for tail in ("", " 2", ": Blue Night")]
PROMPTS = ["Liked:", 'User 1 liked "Red River", "Cold Storm". Next:', "a"]
# They end alike, and so share a trie. Some are equally long.
USERS = [
    f"{start} Next:" for start in ("a", "b", "c", "Liked Red.", "Liked Red River.", PROMPTS[1])
]
WINDOW = {"sliding_window": 4, "num_key_value_heads": 1}
CAPS = {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}
KINDS = {
    "packed": ("gpt_neox", {}),
    "packed, with shared keys": ("llama", {"num_attention_heads": 4}),
    "the model's own cache": ("gpt2", {}),
    "a narrow window": ("mistral", WINDOW),
    "soft caps": ("gemma2", WINDOW | CAPS | {"head_dim": 8, "query_pre_attn_scalar": 3}),
}


@pytest.fixture(scope="module", params=KINDS)
def llm(request, tmp_path_factory):
    (architecture, shape), folder = KINDS[request.param], tmp_path_factory.mktemp("choosing")
    (folder / "model").mkdir()
    name = str(backbones.save(architecture, folder / "model", **shape))
    return open_model(resolve_backbone(BackboneOptions(name=name)), "cpu", folder / "replies", 0)


@torch.no_grad()
def brute_force(loaded, prompt, strings):
    (model, tokenizer), found = loaded, {}
    for string in strings:
        tokens, start = tokenizer.encode(prompt + string), len(tokenizer.encode(prompt))
        logs = model(torch.tensor([tokens])).logits[0, start - 1 : -1].log_softmax(1)
        found[string] = float(logs[range(len(logs)), tokens[start:]].sum())
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))


def by_transformers(loaded, prompt, strings, beams):
    """A choice ends in the end token, which is no part of its probability."""
    model, tokenizer = loaded
    start, end = tokenizer.encode(prompt), tokenizer.eos_token_id
    paths = {(*tokenizer.encode(prompt + string), end): string for string in strings}

    def allowed(_, tokens):
        own = tuple(tokens.tolist())
        return [path[len(own)] for path in paths if path[: len(own)] == own != path] or [end]

    def free_end(_, logprobs):
        return logprobs.index_fill(1, torch.tensor([end]), 0).where(logprobs.isfinite(), logprobs)

    model.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=end)
    found = model.generate(
        torch.tensor([start]),
        num_beams=beams,
        num_return_sequences=beams,
        length_penalty=0.0,
        max_new_tokens=40,
        prefix_allowed_tokens_fn=allowed,
        logits_processor=[free_end],
        return_dict_in_generate=True,
        output_scores=True,
    )
    written = (tuple(own[: own.index(end, len(start)) + 1]) for own in found.sequences.tolist())
    return dict(zip(map(paths.get, written), found.sequences_scores.tolist(), strict=True))


def assert_same(generations, expected):
    assert [each.text for each in generations] == list(expected)
    assert [each.logprob for each in generations] == pytest.approx([*expected.values()], abs=1e-3)


def test_exact_search_equals_brute_force(llm):
    found = llm.generate(PROMPTS[:2], n=len(NAMES), choices=Choices(NAMES))
    for prompt, own in zip(PROMPTS[:2], found, strict=True):
        assert_same(own, brute_force(llm.load(), prompt, NAMES))


@pytest.mark.parametrize("beams", [2, 5, 12])
def test_beam_search_equals_transformers_constrained_generate(llm, beams):
    loaded, whole = llm.load(), Choices(NAMES)
    unseen = [NAMES, NAMES[1::2], [name for name in NAMES if "Red" not in name]]
    found = llm.generate(PROMPTS, n=beams, choices=[whole.only(own) for own in unseen])
    for prompt, strings, own in zip(PROMPTS, unseen, found, strict=True):
        assert_same(own, by_transformers(loaded, prompt, strings, beams))


def test_beams_can_miss_what_exact_search_finds(llm):
    """Or else the two tests above would prove the same thing."""
    choices = Choices(f"{name}\n" for name in NAMES)
    narrow, exact = (llm.generate(PROMPTS, n=n, choices=choices) for n in (2, len(NAMES)))
    assert [[g.text for g in own] for own in narrow] != [[g.text for g in own[:2]] for own in exact]


def test_a_model_without_a_usable_cache_is_searched_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "fastest_steps", lambda network: stepping.PlainSteps)
    name = str(backbones.save("gpt2", tmp_path / "model"))
    llm = open_model(resolve_backbone(BackboneOptions(name=name)), "cpu", tmp_path / "replies", 0)
    [found] = llm.generate(["Liked:"], n=4, choices=Choices(NAMES))
    assert_same(found, by_transformers(llm.load(), "Liked:", NAMES, 4))


@pytest.mark.parametrize(("architecture", "shape"), [("gpt2", {}), ("starcoder2", WINDOW)])
def test_beams_that_copy_their_prompt_keep_to_the_cache(architecture, shape, tmp_path, monkeypatch):
    held, forward = [], stepping.CachedSteps._forward

    def counted(steps, tokens, cache, padding, width):
        held.append(len(tokens) * width)
        return forward(steps, tokens, cache, padding, width)

    monkeypatch.setattr(stepping.CachedSteps, "_forward", counted)
    monkeypatch.setattr(choosing, "cache_tokens", lambda model: 400)
    name = str(backbones.save(architecture, tmp_path / "model", **shape))
    llm = open_model(resolve_backbone(BackboneOptions(name=name)), "cpu", tmp_path / "replies", 0)
    [found] = llm.generate(PROMPTS[1:2], n=len(NAMES), choices=Choices(NAMES))
    assert_same(found, brute_force(llm.load(), PROMPTS[1], NAMES))
    assert 300 < max(held) <= 400


@pytest.fixture
def batches(monkeypatch):
    """The prompts of each batch in the packed pass."""
    seen = []

    def noted(network, prompts):
        seen.append(prompts)
        return Branches(network, prompts)

    monkeypatch.setattr(choosing, "Branches", noted)
    return seen


@pytest.fixture
def opened(tmp_path):
    """Models of different seeds store their answers under different keys, as the arms do."""
    (tmp_path / "model").mkdir()
    name = str(backbones.save("llama", tmp_path / "model"))
    backbone = resolve_backbone(BackboneOptions(name=name))
    return lambda seed: open_model(backbone, "cpu", tmp_path / "replies", seed)


def test_prompts_of_any_length_share_a_batch_and_each_gets_its_own_list(llm, batches):
    loaded, whole = llm.load(), Choices(NAMES)
    unseen = [NAMES[at :: at + 1] for at in range(len(USERS) - 1)] + [NAMES[:3]]
    found = llm.generate(USERS, n=3, choices=[whole.only(own) for own in unseen])
    assert list(map(len, batches)) == ([len(USERS)] if llm._network.decoder else [])
    for prompt, strings, own in zip(USERS, unseen, found, strict=True):
        assert_same(own, by_transformers(loaded, prompt, strings, 3))


def test_both_arms_batch_alike_within_the_cache(opened, batches, monkeypatch):
    monkeypatch.setattr(choosing, "cache_tokens", lambda model: 400)
    for seed in (0, 1):
        opened(seed).generate(USERS, n=3, choices=Choices(NAMES))
    assert batches[: len(batches) // 2] == batches[len(batches) // 2 :]
    tokenizer = opened(0).load()[1]
    depth = max(len(tokenizer.encode(name)) for name in NAMES)
    assert 1 < max(map(len, batches)) < len(USERS)
    assert all(len(own) * (max(map(len, own)) + 3 * depth) <= 400 for own in batches)


def test_an_interrupted_search_goes_on_with_the_same_batches(opened, batches, monkeypatch):
    def first(steps, read=Branches.first):
        if len(batches) == 5:
            raise KeyboardInterrupt
        return read(steps)

    monkeypatch.setattr(choosing, "_MOST_PROMPTS", 2)
    monkeypatch.setattr(Branches, "first", first)
    whole = opened(0).generate(USERS, n=3, choices=Choices(NAMES))
    with pytest.raises(KeyboardInterrupt):
        opened(1).generate(USERS, n=3, choices=Choices(NAMES))
    resumed = opened(1).generate(USERS, n=3, choices=Choices(NAMES))
    assert batches[5:] == batches[1:3]
    assert [list(map(vars, own)) for own in resumed] == [list(map(vars, own)) for own in whole]


def test_a_search_that_runs_out_of_memory_takes_fewer_prompts(opened, batches, monkeypatch):
    def first(steps, read=Branches.first):
        if len(batches[-1]) > 2:
            raise MemoryError
        return read(steps)

    whole = opened(0).generate(USERS, n=3, choices=Choices(NAMES))
    monkeypatch.setattr(Branches, "first", first)
    found = opened(1).generate(USERS, n=3, choices=Choices(NAMES))
    for own, expected in zip(found, whole, strict=True):
        assert_same(own, {each.text: each.logprob for each in expected})


@pytest.mark.parametrize("logit", [torch.nan, torch.inf])
def test_one_broken_logit_stops_the_search(opened, monkeypatch, logit):
    def broken(network, states, sound=Network.logits):
        logits = sound(network, states)
        logits[-1, -1] = logit
        return logits

    monkeypatch.setattr(Network, "logits", broken)
    with pytest.raises(RunError, match="NaN or infinite"):
        opened(0).generate(USERS, n=3, choices=Choices(NAMES))


def test_the_cache_takes_half_of_what_the_weights_leave_of_a_gpu(monkeypatch):
    def vicuna(*devices):
        weights = [SimpleNamespace(device=torch.device(own), nbytes=13.5e9) for own in devices]
        return SimpleNamespace(config=LlamaConfig(), dtype=torch.half, parameters=lambda: weights)

    card = SimpleNamespace(total_memory=80e9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda gpu: card)
    # A token keeps 2 × 32 × 4,096 numbers, which is half a MiB.
    assert stepping.cache_tokens(vicuna("cuda:0")) == 33.25e9 // 2**19
    assert stepping.cache_tokens(vicuna("cuda:0", "cuda:1")) == 66.5e9 // 2**19
    assert stepping.cache_tokens(vicuna("cpu")) == 2048


def test_what_is_ruled_out_takes_up_no_beam(llm):
    whole = Choices(NAMES)
    [best] = llm.generate(["Liked:"], n=len(NAMES), choices=whole)
    worst = [each.text for each in best[-3:]]
    few, none = llm.generate(["Liked:"] * 2, n=3, choices=[whole.only(worst), whole.only([])])
    assert_same(few, {each.text: each.logprob for each in best[-3:]})
    assert none == []
    with pytest.raises(RunError, match="' Heat' is none of the choices"):
        whole.only([" Heat"])
    with pytest.raises(RunError, match="one of those for each prompt"):
        llm.generate(PROMPTS, choices=[whole])


def test_an_embedding_is_the_last_hidden_state(llm):
    (model, tokenizer), texts = llm.load(), ["Red River", "Blue City", "a", "Red River"]
    with torch.no_grad():
        outputs = [model.base_model(torch.tensor([tokenizer.encode(text)]))[0] for text in texts]
    np.testing.assert_allclose(llm.embed(texts), [own[0, -1] for own in outputs], atol=1e-4)
