"""`context.llm`, against plain forward passes of the model that `load` gives."""

import itertools
import json

import numpy as np
import pytest
import torch
from peft import PeftModel
from tokenizers import Tokenizer, models, normalizers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from recbench import InputError, RunError
from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.endpoint.identity import resolve_endpoint
from recbench.backbones.endpoint.options import EndpointOptions
from recbench.backbones.local.loading import add_tokens
from recbench.backbones.opening import open_model
from recbench.backbones.options import BackboneOptions
from recbench.llm import Choices, Lora, Prompt
from recbench.training import Training
from support import backbones
from support.endpoint import Said, Status, serving
from support.ratings import TITLES

NAMES = [f" {title}\n" for title in list(TITLES.values())[:12]]
FACTS = [("User 1 likes", " Red River\n"), ("User 2 likes", " Blue City\n")]
THOROUGHLY = Training(epochs=60, learning_rate=2e-2)


def llm_of(folder, cache, **options):
    backbone = resolve_backbone(BackboneOptions(name=str(folder), **options))
    return open_model(backbone, "cpu", cache / "replies", 0)


def logprob(loaded, context, text):
    model, tokenizer = loaded
    tokens, start = tokenizer.encode(context + text), len(tokenizer.encode(context))
    with torch.no_grad():
        logs = model(torch.tensor([tokens])).logits[0, start - 1 : -1].log_softmax(1)
    return float(logs[range(len(logs)), tokens[start:]].sum())


def test_choices_are_ranked_by_their_whole_likelihood(any_backbone, tmp_path):
    llm, strings = llm_of(any_backbone, tmp_path), [*NAMES, " Red", " Red River", " é\n"]
    loaded = llm.load()
    expected = sorted(((logprob(loaded, "Liked:", each), each) for each in strings), reverse=True)
    [found] = llm.generate(["Liked:"], n=50, choices=Choices(strings * 2), max_tokens=1)
    assert [each.text for each in found] == [text for _, text in expected]
    assert [each.logprob for each in found] == pytest.approx([p for p, _ in expected], abs=1e-3)
    for n in (1, 3):
        [few] = llm.generate(["Liked:"], n=n, choices=Choices(strings))
        assert len({each.text for each in few} & set(strings)) == n


def test_a_space_may_end_the_prompt_or_start_the_choice(any_backbone, tmp_path):
    llm = llm_of(any_backbone, tmp_path)
    [apart] = llm.generate(["Liked:"], n=12, choices=Choices(NAMES))
    [joined] = llm.generate(["Liked: "], n=12, choices=Choices(name[1:] for name in NAMES))
    assert [each.text[1:] for each in apart] == [each.text for each in joined]


def test_free_beams_are_those_of_a_search_by_hand(tmp_path):
    # Such a configuration must not make it sample.
    folder = backbones.save("gpt_neox", tmp_path / "model")
    wishes = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 9.0}
    (folder / "generation_config.json").write_text(json.dumps(wishes))
    llm = llm_of(folder, tmp_path)
    model, tokenizer = llm.load()
    beams = [(0.0, tokenizer.encode("Liked"))]
    for _ in range(3):
        with torch.no_grad():
            logs = model(torch.tensor([own for _, own in beams])).logits[:, -1].log_softmax(1)
        longer = (
            (score + value, [*own, token])
            for (score, own), row in zip(beams, logs.tolist(), strict=True)
            for token, value in enumerate(row)
        )
        beams = sorted(longer, reverse=True)[:3]
    [found] = llm.generate(["Liked"], n=3, max_tokens=3)
    assert ["Liked" + each.text for each in found] == [tokenizer.decode(own) for _, own in beams]
    assert [each.logprob for each in found] == pytest.approx([p for p, _ in beams], abs=1e-4)
    assert all(each.truncated for each in found)


def test_a_finetuned_model_says_what_it_learned_and_its_parent_does_not(neox, tmp_path):
    llm = llm_of(neox, tmp_path)
    before = llm.next_token_logprobs(["User 1 likes"], [" Yes", " No"])
    expected = [logprob(llm.load(), "User 1 likes", word) for word in (" Yes", " No")]
    np.testing.assert_allclose(before, [expected], atol=1e-4)
    tuned = llm.finetune(FACTS, name="sft", training=THOROUGHLY)
    prompts, targets = zip(*FACTS, strict=True)
    for n in (1, 2):
        best = [own[0] for own in tuned.generate(prompts, stop="\n", n=n)]
        assert [each.text + "\n" for each in best] == list(targets)
        assert best[0].logprob == pytest.approx(logprob(tuned.load(), *FACTS[0]), abs=1e-3)
    assert [each.is_greedy for each in tuned.loglikelihood(FACTS)] == [True, True]
    assert [each.is_greedy for each in llm.loglikelihood(FACTS)] == [False, False]

    again = llm_of(neox, tmp_path).finetune(FACTS, name="sft", training=THOROUGHLY)
    assert (again.key, again.backbone.adapters[0].reused) == (tuned.key, True)
    children = (each.finetune(FACTS, name="next").backbone.adapters[-1] for each in (llm, tuned))
    assert len({child.key for child in children}) == 2


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_new_tokens_are_learned_and_stored_as_peft_does(architecture, tmp_path):
    (folder := tmp_path / "model").mkdir()
    llm, codes = llm_of(backbones.save(architecture, folder), tmp_path), ["<a>", "<b>", "<c>"]
    examples = [("User 1 likes", "<a><c>"), ("User 2 likes", "<b><a>")]
    tuned = llm.finetune(examples, name="ids", training=THOROUGHLY, new_tokens=codes)
    pairs = Choices(map("".join, itertools.product(codes, codes)))
    found = tuned.generate([prompt for prompt, _ in examples], n=9, choices=pairs)
    assert [own[0].text for own in found] == ["<a><c>", "<b><a>"]
    assert len(tuned.loglikelihood(examples)[0].logprobs) == 2

    model, tokenizer = (
        own.from_pretrained(folder) for own in (AutoModelForCausalLM, AutoTokenizer)
    )
    tokenizer.add_tokens(codes)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    by_peft = PeftModel.from_pretrained(model, tuned.backbone.adapters[0].folder), tokenizer
    assert found[0][0].logprob == pytest.approx(logprob(by_peft, *examples[0]), abs=1e-3)
    with pytest.raises(RunError, match="'<a>' is in the vocabulary already"):
        tuned.finetune(examples, name="again", new_tokens=["<a>"])


def test_new_tokens_need_no_space_before_them_in_llama_2s_tokenizer():
    pieces = Tokenizer(models.BPE({piece: n for n, piece in enumerate("▁<>ab:")}, []))
    pieces.normalizer = normalizers.Prepend("▁")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces)
    new = add_tokens(tokenizer, ["<a>", "<b>"])
    assert tokenizer.encode("a:<a><b>")[-2:] == new == [6, 7]


@pytest.mark.parametrize(
    "held", [{"precision": "bf16"}, {"precision": "fp16"}, {"four_bit": True}], ids=str
)
def test_new_tokens_are_learned_in_reduced_precision(neox, tmp_path, held):
    llm, codes = llm_of(neox, tmp_path, tolerance=2.0, **held), ["<a>", "<b>"]
    examples = [("Red River", "<a><b>"), ("Blue City", "<b><a>")]
    training = Training(epochs=25, learning_rate=2e-2)
    tuned = llm.finetune(examples, name="ids", training=training, new_tokens=codes)
    pairs = Choices(map("".join, itertools.product(codes, codes)))
    found = tuned.generate([prompt for prompt, _ in examples], n=4, choices=pairs)
    assert [own[0].text for own in found] == ["<a><b>", "<b><a>"]


def test_a_long_prompt_loses_its_oldest_history_and_a_string_is_refused(neox, tmp_path):
    llm = llm_of(neox, tmp_path, max_tokens=12)
    long, short = (Prompt("Liked ", ("~" * 99,) * count + ("Yes",), " or") for count in (2, 0))
    assert llm.generate([long], max_tokens=3) == llm.generate([short.text()], max_tokens=3)
    for ask in (
        lambda: llm.generate([long.text()]),
        lambda: llm.loglikelihood([(long.text(), " a")]),
        lambda: llm.finetune([(long.text(), " a")], name="sft"),
    ):
        with pytest.raises(InputError, match="the limit is 12"):
            ask()
    with pytest.raises(InputError, match="no room"):
        llm.generate(["a"], choices=Choices(["~" * 600]))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda llm: llm.generate("Liked"), "a list of texts"),
        (lambda llm: llm.generate(["a"], n=0), "above 0"),
        (lambda llm: llm.generate(["a"], choices=NAMES), r"Choices\(strings\)"),
        (lambda llm: llm.generate([[{"role": "user", "content": "a"}]]), "Only a chat model"),
        (lambda llm: Choices([]), "at least one"),
        (lambda llm: llm.finetune(FACTS, name="../up"), "may hold only"),
        (lambda llm: llm.finetune([("a", "")], name="sft", lora=Lora()), "text as its target"),
    ],
)
def test_a_mistaken_call_is_explained(neox, tmp_path, ask, message):
    with pytest.raises((InputError, RunError), match=message):
        ask(llm_of(neox, tmp_path))


def test_an_endpoint_generates_and_never_passes_a_failure_for_an_answer(tmp_path):
    def answer(asked):
        return Status(500) if asked.text == "fail" else Said(f"{asked.text}\nmore")

    with serving(answer) as server:
        options = EndpointOptions(url=server.url, model="m", retries=0)
        llm = open_model(resolve_endpoint(options), "cpu", tmp_path, 0)
        found = llm.generate(["a", [{"role": "user", "content": "b"}]], stop="\n")
        assert [[each.text for each in own] for own in found] == [["a"], ["b"]]
        with pytest.raises(RunError, match="1 of 2 requests failed"):
            llm.generate(["a", "fail"])
        for lacking, ask in {
            "beams": lambda: llm.generate(["a"], n=2),
            "choices": lambda: llm.generate(["a"], choices=Choices(["ab"])),
            "finetune": lambda: llm.finetune(FACTS, name="sft"),
            "load": llm.load,
        }.items():
            assert lacking not in llm.capabilities
            with pytest.raises(InputError, match=f"cannot do '{lacking}'"):
                ask()
