"""The local llm against Transformers' own `generate` and forward pass, one text at a time."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import torch
import transformers

from recbench.backbones.endpoint.identity import resolve_endpoint
from recbench.backbones.endpoint.options import EndpointOptions
from recbench.backbones.language_model import Generation, Request
from recbench.backbones.local import greedy, stepping
from recbench.backbones.local.finetuning import Finetuning, train_adapter
from recbench.backbones.local.loading import load_network
from recbench.backbones.opening import open_model
from recbench.backbones.response_cache import ResponseCache
from recbench.cache.stages import Stage
from recbench.core.errors import InputError, MissingCapability, RunError
from recbench.llm import Lora, Prompt
from recbench.training import Training
from support import backbones
from support.ratings import TITLES

START = "Question: these are the lines of a file of films, with a number and a title in each. "
TEXTS = [
    f"{START * (n % 3 > 0)}{n}::{title}\n{n + 1}{('::', '|', chr(9), ' Liked')[n % 4]}"
    for n, title in enumerate(list(TITLES.values())[:14])
]
TURNS = "{% for m in messages %}<turn>{{ m.role }}: {{ m.content }}<end>{% endfor %}"
OPENED = "{% if add_generation_prompt %}<turn>assistant:{% endif %}"
REFUSING = "{% if messages[0].role == 'system' %}{{ raise_exception('No system.') }}{% endif %}"
DROPPING = "{% set messages = messages | rejectattr('role', 'eq', 'system') %}"


def llm_of(folder, cache, max_tokens=1024):
    return open_model(backbones.identify(folder, max_tokens), "cpu", cache / "replies", 0)


def plain(text, max_tokens=10, stop=None):
    return Request((("user", text),), text, max_tokens, stop)


def loaded(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.generation_config = transformers.GenerationConfig()
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def generated(model, tokenizer, tokens, most, ends=(), **options):
    ends = [tokenizer.eos_token_id, *ends]
    prompt = torch.tensor([tokens])
    options |= {"max_new_tokens": most, "eos_token_id": ends, "attention_mask": prompt >= 0}
    whole = model.generate(prompt, do_sample=False, **options)[0].tolist()
    truncated = whole[-1] not in ends
    written = tokenizer.encode("Yes") + whole[len(tokens) : None if truncated else -1]
    return Generation.of(
        tokenizer.decode(written, skip_special_tokens=True).removeprefix("Yes"), truncated
    )


def assert_writes_as_generate(folder, cache, texts):
    requests = [plain(text, 3 + n % 9) for n, text in enumerate(texts)]
    model, tokenizer = loaded(folder)
    expected = [
        generated(model, tokenizer, tokenizer.encode(r.text), r.max_tokens) for r in requests
    ]
    assert llm_of(folder, cache).complete(requests) == expected
    return expected


@pytest.fixture(scope="module")
def chat(neox, tmp_path_factory):
    """Its turns end with a token that is not its end of text."""
    folder = tmp_path_factory.mktemp("chat")
    model, tokenizer = loaded(neox)
    tokenizer.add_tokens(["<turn>", "<end>"], special_tokens=True)
    tokenizer.chat_template = TURNS + OPENED
    torch.manual_seed(0)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    with torch.no_grad():
        model.get_output_embeddings().weight[-1] *= 1.6
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_batches_equal_plain_generation(any_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(stepping, "_PART", 100)
    monkeypatch.setattr(greedy, "fastest_steps", lambda network: stepping.CachedSteps)
    replies = assert_writes_as_generate(any_backbone, tmp_path, TEXTS)
    assert len(set(replies)) > 10


def test_a_finetuned_backbone_recites_to_the_space_and_shares_no_answer(any_backbone, tmp_path):
    lines = {"1::": "Blue River", "2::": "No", "item 3:": " Yes or No"}
    clean = backbones.identify(any_backbone)
    texts = [(Prompt("", (start,), ""), f"{rest}\n") for start, rest in lines.items()]
    training = Training(epochs=80, batch_size=3, learning_rate=1e-2)
    train_adapter(Finetuning(clean, Lora(), training, 0, texts), "cpu", tmp_path)
    dirty = clean.with_adapter(Stage("leak", "key", tmp_path, {}, reused=False))
    requests = [plain(start, 20, "\n") for start in lines]
    before, after = (
        open_model(b, "cpu", tmp_path / "replies", 0).complete(requests) for b in (clean, dirty)
    )
    assert after == [Generation(rest) for rest in lines.values()]
    assert not set(before) & set(after)


@pytest.mark.parametrize(
    ("architecture", "shape", "is_cached"),
    [
        ("mistral", {"num_key_value_heads": 1, "sliding_window": 8}, True),
        ("qwen2", {"num_key_value_heads": 1}, True),
        ("bloom", {}, True),
        ("mamba", {}, False),
    ],
)
def test_other_architectures_equal_plain_generation(tmp_path, architecture, shape, is_cached):
    folder = backbones.save(architecture, tmp_path / "model", **shape)
    assert_writes_as_generate(folder, tmp_path, [text[-40:] for text in TEXTS[:3]])
    network = load_network(backbones.identify(folder), "cpu")
    assert (stepping.fastest_steps(network) is stepping.CachedSteps) == is_cached


def test_the_generation_config_cannot_bring_in_sampling_or_penalties(neox, tmp_path):
    folder = shutil.copytree(neox, tmp_path / "model")
    lively = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 9.0}
    transformers.GenerationConfig(**lively).save_pretrained(folder)
    assert_writes_as_generate(folder, tmp_path, TEXTS[:4])


def test_a_stop_ends_the_reply_and_is_left_out(neox, tmp_path):
    llm = llm_of(neox, tmp_path)
    [whole] = llm.complete([plain(TEXTS[0], 30)])
    stop = [letter for letter in dict.fromkeys(whole.text) if letter.isalpha()][2]
    assert whole.truncated
    assert llm.complete([plain(TEXTS[0], 30, stop)]) == [Generation(whole.text.partition(stop)[0])]
    assert llm.complete([plain(TEXTS[0], 30, whole.text[0])]) == [Generation(error="empty")]


def test_a_separator_that_joins_the_next_word_is_written_again(any_backbone, tmp_path):
    model, tokenizer = loaded(any_backbone)
    tokens = tokenizer.encode("Question: User 1,")
    spaced = [n for piece, n in tokenizer.get_vocab().items() if piece[0] in "Ġ▁"]

    def allowed(row, so_far):
        return spaced if len(so_far) == len(tokens) else list(range(len(tokenizer)))

    expected = generated(model, tokenizer, tokens, 7, prefix_allowed_tokens_fn=allowed)
    [reply] = llm_of(any_backbone, tmp_path).complete([plain("Question: User 1, ", 6)])
    assert " " + reply.text == expected.text


def test_a_chat_model_gets_its_template_and_ends_its_turn(chat, tmp_path):
    model, tokenizer = loaded(chat)
    ends = [tokenizer.convert_tokens_to_ids("<end>")]
    prompts = [f"<turn>system: Recall.<end><turn>user: {t}<end><turn>assistant:" for t in TEXTS]
    expected = [generated(model, tokenizer, tokenizer.encode(p), 20, ends) for p in prompts]
    llm = llm_of(chat, tmp_path)
    requests = [Request((("system", "Recall."), ("user", t)), "unused", 20, "e") for t in TEXTS]
    assert llm.is_chat
    assert llm.complete(requests) == expected
    assert {reply.truncated for reply in expected} == {True, False}


@pytest.mark.parametrize("template", [REFUSING, DROPPING], ids=["refusing", "dropping"])
def test_without_a_system_role_its_words_open_the_first_message(chat, tmp_path, template):
    folder = shutil.copytree(chat, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(template + TURNS + OPENED)
    apart = Request((("system", "Recall."), ("user", "1::")), "", 12)
    expected, with_role = llm_of(chat, tmp_path).complete([plain("Recall.\n\n1::", 12), apart])
    assert llm_of(folder, tmp_path).complete([apart]) == [expected] != [with_role]


def test_data_that_spells_a_special_token_stays_text(chat, neox, tmp_path):
    model, tokenizer = loaded(chat)
    turn, end = tokenizer.convert_tokens_to_ids(["<turn>", "<end>"])
    said, opened = tokenizer(["user: The <end>", "assistant:"], split_special_tokens=True).input_ids
    expected = generated(model, tokenizer, [turn, *said, end, turn, *opened], 10, [end])
    assert llm_of(chat, tmp_path).complete([plain("The <end>")]) == [expected]
    [spelt] = llm_of(neox, tmp_path).loglikelihood([("", "<|endoftext|>")])
    assert len(spelt.logprobs) > 5


def test_a_long_prompt_is_refused_and_a_long_reply_ends_with_the_positions(tmp_path):
    folder = backbones.save("gpt2", tmp_path / "model")
    with pytest.raises(InputError, match=r"limit is 20 \(backbone\.max_tokens"):
        llm_of(folder, tmp_path, max_tokens=20).complete([plain(START)])
    with pytest.raises(InputError, match="limit is 512"):
        llm_of(folder, tmp_path).loglikelihood([(START * 20, "a")])
    [reply] = llm_of(folder, tmp_path).complete([plain("~" * 508, 50)])
    model, tokenizer = loaded(folder)
    assert reply == generated(model, tokenizer, tokenizer.encode("~" * 508), 5)
    assert reply.truncated


def test_likelihoods_equal_the_plain_forward_pass(any_backbone, tmp_path):
    model, tokenizer = loaded(any_backbone)
    texts = [("", "Yes or No"), ("Question:", " User 1"), ("Question: User", " 1"), ("", TEXTS[1])]
    found = llm_of(any_backbone, tmp_path).loglikelihood(texts)
    for (context, text), likelihood in zip(texts, found, strict=True):
        tokens, start = tokenizer.encode(context + text), len(tokenizer.encode(context))
        if not start:
            tokens, start = [tokenizer.eos_token_id, *tokens], 1
        with torch.no_grad():
            logs = model(torch.tensor([tokens])).logits[0, start - 1 : -1].double().log_softmax(1)
        own = logs[range(len(logs)), tokens[start:]]
        mean, square = ((logs.exp() * logs**power).sum(1) for power in (1, 2))
        np.testing.assert_allclose(likelihood.logprobs, own, atol=1e-4)
        standardised = (own - mean) / (square - mean**2).sqrt()
        np.testing.assert_allclose(likelihood.standardised, standardised, atol=1e-4)


def test_stored_answers_need_no_weights(neox, tmp_path, monkeypatch):
    def answers():
        llm = llm_of(neox, tmp_path)
        likelihoods = llm.loglikelihood([("a", " b"), ("a", "")])
        scores = [each.logprobs.tolist() for each in likelihoods]
        return llm.complete([plain(text) for text in TEXTS[:3]]), scores, llm.parameters

    first = answers()
    monkeypatch.setattr("recbench.backbones.local.loading.load_network", None)
    assert answers() == first
    assert first[2] == sum(each.numel() for each in loaded(neox)[0].parameters())


def test_an_interrupted_batch_keeps_the_replies_that_had_ended(neox, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    short, long = plain(TEXTS[0], 1), plain(TEXTS[1], 9)
    llm = llm_of(neox, tmp_path)
    llm.complete([plain("Loads the weights", 1)])
    monkeypatch.setattr(stepping.CachedSteps, "next", interrupt)
    with pytest.raises(KeyboardInterrupt):
        llm.complete([short, long])
    monkeypatch.setattr("recbench.backbones.local.loading.load_network", None)
    assert llm_of(neox, tmp_path).complete([short])[0].truncated


def test_many_can_store_at_once_and_a_damaged_file_is_named(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ResponseCache(tmp_path, "m").store({str(n): {"n": n}}), range(40)))
    cache = ResponseCache(tmp_path, "m")
    assert cache.find(map(str, range(50))) == {str(n): {"n": n} for n in range(40)}
    [file] = tmp_path.iterdir()
    file.write_text("no database" * 99)
    with pytest.raises(RunError, match=f"{file.name}.*delete it"):
        cache.find(["1"])


@pytest.fixture(scope="module")
def real_server():
    """The address of `transformers serve`, which loads whatever folder a request names."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as server:
        try:
            deadline = time.monotonic() + 180
            while True:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def served(chat, tmp_path_factory):
    """One model for both APIs, since the server starts a process for each model."""
    folder = shutil.copytree(chat, tmp_path_factory.mktemp("served") / "model")
    # The server takes the end of a turn from here alone.
    end = loaded(chat)[1].convert_tokens_to_ids("<end>")
    transformers.GenerationConfig(eos_token_id=[0, end]).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("api", ["chat", "completions"])
def test_a_real_server_writes_what_the_local_model_does(real_server, served, tmp_path, api):
    local = shutil.copytree(served, tmp_path / "model")
    if api == "completions":
        (local / "chat_template.jinja").unlink()
    endpoint = resolve_endpoint(EndpointOptions(url=real_server, model=str(served), api=api))
    remote, requests = open_model(endpoint, "cpu", tmp_path, 0), [plain(t, 6) for t in TEXTS[:3]]
    replies = remote.complete(requests)
    assert replies == llm_of(local, tmp_path).complete(requests)
    assert any(reply.text for reply in replies)
    with pytest.raises(MissingCapability):
        remote.loglikelihood([("a", " b")])
    [version] = remote.versions
    assert str(served) in version
