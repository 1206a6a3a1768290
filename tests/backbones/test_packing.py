"""The packed forward pass and its gradients, against Transformers and PEFT on one row at a time."""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from recbench.backbones.encoding import SLOT, Completion, Question
from recbench.backbones.forward import attention, decoder, linear
from recbench.backbones.forward.network import Network
from recbench.backbones.forward.prefixes import PrefixTree
from recbench.backbones.local import stepping
from recbench.backbones.local.adapters import attach
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.prompt import NO, VECTOR, YES
from recbench.core import progress
from recbench.llm import Lora, Prompt
from recbench.llm.prompts import like_prompts
from recbench.training.devices import seeded
from support.backbones import identify
from support.ratings import rows_of

START = list(range(3, 43))
# Two alike, one that is the start of others, a stranger, and a single token.
SEQUENCES = [[*START, 7, 8], [9, 3, 4], START[:5], [*START, 7, 9, 1], [*START, 7, 8], [3], START]
QUESTIONS = [Question(tokens, 5, 6, 0) for tokens in SEQUENCES]
RECORDS = [Completion([*tokens, 2], max(1, len(tokens) - 3), 0) for tokens in SEQUENCES]
GROUPED = {"num_key_value_heads": 2}
WINDOWED = GROUPED | {
    "head_dim": 16,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"],
}
GEMMA = WINDOWED | {
    "query_pre_attn_scalar": 7,
    "attn_logit_softcapping": 2.0,
    "final_logit_softcapping": 3.0,
}
PACKED = {
    "neox": ("gpt_neox", {}),
    "neox in series": ("gpt_neox", {"use_parallel_residual": False}),
    "llama": ("llama", GROUPED | {"head_dim": 16}),
    "qwen2": ("qwen2", GROUPED),
    "wide window": ("mistral", GROUPED | {"sliding_window": 64}),
    "narrow window": ("mistral", GROUPED | {"sliding_window": 8}),
    "qwen3": ("qwen3", WINDOWED | {"use_sliding_window": True}),
    "gemma": ("gemma", GROUPED | {"head_dim": 16}),
    "gemma2": ("gemma2", GEMMA),
    "gemma3": ("gemma3_text", GEMMA),
    "gemma3 with images": ("gemma3", GEMMA),
}
PLAIN = {
    "absolute positions": ("gpt2", {}),
    "alibi": ("bloom", {}),
}


@pytest.fixture(autouse=True)
def _no_anomaly_detection():
    """Importing RecBole's SINE turns it on for good, and gradients then take far longer."""
    with torch.autograd.set_detect_anomaly(False):
        yield


def toy(kind, dtype=torch.float32, **overrides):
    architecture, own = (PACKED | PLAIN)[kind]
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    text = {"vocab_size": 64, "intermediate_size": 48} | shape | own | overrides
    if architecture == "gemma3":
        images = shape | {"intermediate_size": 8, "image_size": 8, "patch_size": 4}
        text = {"text_config": text, "vision_config": images, "mm_tokens_per_image": 4}
    config = transformers.AutoConfig.for_model(architecture, **text)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    for weight in model.requires_grad_(False).parameters():
        weight += 0.2 * torch.randn_like(weight)
    return Network(model.eval(), kind)


def adapted(network, spread=0.1, **lora):
    attach(network.model, Lora(**lora), seed=0)
    for name, weight in network.model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=spread)
    return network


def gradient(model, losses):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.cat([own.flatten() for own in torch.autograd.grad(losses.mean(), weights)])


def plain_losses(model, records):
    def loss(record):
        tokens, start = torch.tensor(record.tokens), record.target_start
        logits = model(tokens[None], use_cache=False).logits[0]
        return torch.nn.functional.cross_entropy(logits[start - 1 : -1], tokens[start:])

    return torch.stack([loss(record) for record in records])


def plain_answers(model):
    return torch.stack([model(torch.tensor([own])).logits[0, -1, 5:7] for own in SEQUENCES])


def plain_passes(network):
    """Grows by one whenever the model's own forward pass runs."""
    passes = []
    network.model.base_model.register_forward_hook(lambda *_: passes.append(1))
    return passes


@pytest.mark.parametrize("kind", PACKED | PLAIN)
def test_scores_losses_and_gradients_are_those_of_each_row_alone(kind):
    network = adapted(toy(kind))
    model, passes = network.model, plain_passes(network)
    answers, losses = network.read_answers(QUESTIONS), network.target_losses(RECORDS)
    assert bool(passes) == (kind in PLAIN)
    np.testing.assert_allclose(answers, plain_answers(model).detach(), rtol=0, atol=1e-4)
    expected = plain_losses(model, RECORDS)
    torch.testing.assert_close(losses, expected, rtol=0, atol=1e-4)
    torch.testing.assert_close(
        gradient(model, losses), gradient(model, expected), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("layers", ["all-linear", "attention", "query-value"])
def test_a_model_that_reads_images_gets_the_adapter_of_its_text_model(layers):
    def adapter(kind):
        attach(model := toy(kind).model, Lora(layers=layers), seed=0)
        named = (pair for pair in model.named_parameters() if pair[1].requires_grad)
        return {name.replace("language_model.", ""): own.tolist() for name, own in named}

    assert adapter("gemma3 with images") == adapter("gemma3") != {}


@pytest.mark.parametrize("is_packed", [True, False])
def test_the_default_backbones_gradient_is_that_of_double_precision(is_packed, monkeypatch):
    """Its attention scores are so large that a fused kernel's rounding ruins the gradient."""
    if not is_packed:
        monkeypatch.delitem(decoder._DECODERS, "gpt_neox")
    pythia = identify("EleutherAI/pythia-14m")
    network = adapted(load_network(pythia, "cpu"), spread=0.001)
    assert bool(network.decoder) == is_packed
    prompts = like_prompts(rows_of().labelled("train")[:4])
    targets = [YES, NO, " Red River", NO]
    records = load_encoder(pythia).completions(list(zip(prompts, targets, strict=True)))
    exact = copy.deepcopy(network.model).double()
    exact.set_attn_implementation("sdpa")
    expected = gradient(exact, plain_losses(exact, records))
    found = gradient(network.model, network.target_losses(records))
    assert (found - expected).norm() < 5e-3 * expected.norm()


def test_a_shared_start_is_held_once_but_nothing_after_a_vector():
    def nodes(sequences, shares=True):
        return PrefixTree(sequences, [0] * len(sequences), torch.device("cpu"), shares).all.count

    starts = {tuple(own[: end + 1]) for own in SEQUENCES for end in range(len(own))}
    assert nodes(SEQUENCES) == len(starts)
    assert nodes(SEQUENCES, shares=False) == sum(map(len, SEQUENCES))
    assert nodes([[1, 2, SLOT, 3]] * 2) == 6


@pytest.mark.parametrize("kind", ["neox", "llama", "absolute positions"])
def test_rows_with_the_same_tokens_keep_their_own_vectors(kind):
    network = toy(kind)
    sequences = [[9, SLOT, 4, SLOT, 8], [3, SLOT, SLOT, 5], [3, SLOT, SLOT, 5], [SLOT, 3, SLOT]]
    vectors, expected = torch.randn(4, 2, 32, requires_grad=True), []
    for tokens, own in zip(map(torch.tensor, sequences), vectors, strict=True):
        embedded = network.model.get_input_embeddings()(tokens.clamp(min=0))
        embedded[tokens == SLOT] = own
        expected.append(network.model(inputs_embeds=embedded[None]).logits[0, -1, 5:7])
    questions = [Question(tokens, 5, 6, 0) for tokens in sequences]
    both = network.answer_logits(questions, vectors), torch.stack(expected)
    torch.testing.assert_close(*both, rtol=0, atol=1e-4)
    slopes = (torch.autograd.grad(own.sum(), vectors)[0] for own in both)
    torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-4)
    read = network.read_answers(questions, vectors=lambda rows: vectors[rows])
    np.testing.assert_allclose(read, both[1].detach(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", ["neox", "alibi"])
def test_a_batch_keeps_to_the_token_budget(kind):
    network, batches = toy(kind), []
    expected, answer = network.read_answers(QUESTIONS * 3), network.answer_logits

    def record_and_answer(batch, vectors):
        batches.append([len(question.tokens) for question in batch])
        return answer(batch, vectors)

    network.answer_logits, network.token_budget = record_and_answer, 41
    np.testing.assert_allclose(network.read_answers(QUESTIONS * 3), expected, rtol=0, atol=1e-4)
    assert sum(map(len, batches)) == 3 * len(QUESTIONS) > len(batches)
    assert all(len(own) == 1 or len(own) * max(own) <= 41 for own in batches)
    assert network.decoder or {len(set(own)) for own in batches} == {1}, "padding moves scores"


def training(network, recomputes=True):
    if recomputes:
        network.model.activation_checkpointing_enable({"use_reentrant": False})
        network.model.disable_input_require_grads()
    network.model.train()
    return network


def norm_in_double(norm, states):
    is_gemmas = hasattr(norm, "eps")
    eps = norm.eps if is_gemmas else norm.variance_epsilon
    return states * (states.pow(2).mean(-1, keepdim=True) + eps).rsqrt() * (norm.weight + is_gemmas)


@pytest.mark.parametrize("kind", ["neox", "qwen3", "gemma", "gemma2", "gemma3"])
def test_gradients_with_checkpointing_are_the_plain_ones_in_double_precision(kind, monkeypatch):
    network = training(adapted(toy(kind, torch.float64)))
    model, passes = network.model.double(), plain_passes(network)

    def error():
        passes.clear()
        found = gradient(model, network.target_losses(RECORDS))
        assert not passes
        expected = gradient(model, plain_losses(model, RECORDS))
        return (found - expected).norm() / expected.norm()

    # Transformers' own RMS norms and eager softmax round to fp32, even in such a model.
    assert error() < 1e-5
    for norm in {type(part) for part in model.modules() if "RMSNorm" in type(part).__name__}:
        monkeypatch.setattr(norm, "forward", norm_in_double)
    monkeypatch.setattr(torch.nn.functional, "softmax", lambda x, dim, dtype: x.softmax(dim))
    assert error() < 1e-12
    # As if the rows were long.
    monkeypatch.setattr(attention, "SHORT_PATH", 0)
    monkeypatch.setattr(attention, "_UNDIVIDED", 0)
    monkeypatch.setattr(attention, "_PART_ON_CPU", 2**14)
    monkeypatch.setattr(linear, "_TOKENS_AT_ONCE", 5)
    assert error() < 1e-12
    monkeypatch.setattr(decoder, "SHORT_PATH", 0)
    if network.decoder.fuses(1):
        assert error() < 1e-12


def kept_bytes(network, records):
    """What a forward pass keeps for the backward one, beside the weights."""
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        network.target_losses(records)
    weights = {weight.untyped_storage().data_ptr() for weight in network.model.parameters()}
    return sum(storage.nbytes() for place, storage in kept.items() if place not in weights)


def strangers(rows, length):
    tokens = np.random.default_rng(0).integers(3, 64, (rows, length)).tolist()
    return [Completion(own, length - 1, 0) for own in tokens]


def test_checkpointing_runs_each_layer_again_and_keeps_little():
    def measured(recomputes):
        network, runs = training(adapted(toy("qwen3")), recomputes), []
        for layer in network.model.base_model.layers:
            layer.input_layernorm.register_forward_hook(lambda *_: runs.append(1))
        gradient(network.model, network.target_losses(RECORDS))
        return len(runs), kept_bytes(network, strangers(4, 64))

    (runs, kept), (more_runs, less_kept) = measured(False), measured(True)
    assert (runs, more_runs) == (2, 4)
    assert less_kept < kept / 10


@pytest.mark.parametrize("kind", ["neox", "llama"])
def test_longer_rows_take_no_more_memory_for_each_token(kind, monkeypatch):
    monkeypatch.setattr(attention, "_UNDIVIDED", 0)
    network = training(adapted(toy(kind, num_attention_heads=2)), recomputes=False)
    short, long = (kept_bytes(network, strangers(*own)) for own in [(3, 300), (1, 900)])
    assert long < 1.1 * short

    def largest(length):
        with torch.profiler.profile(profile_memory=True) as profile:
            gradient(network.model, network.target_losses(strangers(1, length)))
            network.read_answers([Question([3] * length, 5, 6, 0)])
        return max(event.self_cpu_memory_usage for event in profile.events())

    assert largest(1600) < 2.2 * largest(800)


@pytest.mark.parametrize("kind", ["neox", "gemma2", "gemma3"])
def test_on_another_device_no_layer_reads_a_value_or_uses_the_cpu(kind, monkeypatch):
    """The meta device has no values. To read one would make a GPU wait."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    devices = set()

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            devices.update(x.device.type for x in tree_leaves(args) if torch.is_tensor(x))
            return operation(*args, **kwargs or {})

    network = training(adapted(toy(kind, torch.bfloat16), dropout=0.1), recomputes=False)
    model, fuses = network.model.to("meta"), network.decoder.fuses(300)
    tree = PrefixTree([START * 8, START], [0, 0], torch.device("meta"), fuses=fuses)
    with Watching():
        gradient(model, network.decoder.states(tree))
    assert devices == {"meta"}


DROPOUTS = {
    "adapter": ("qwen3", {}, 0.3),
    "attention": ("llama", {"attention_dropout": 0.3}, 0),
    "fused attention": ("llama", {"attention_dropout": 0.3, "dtype": torch.bfloat16}, 0),
    "neox's attention": ("neox", {"attention_dropout": 0.3}, 0),
    "neox's states": ("neox", {"hidden_dropout": 0.3}, 0),
}


@pytest.mark.parametrize("short_path", [0, 256])
@pytest.mark.parametrize("place", DROPOUTS)
def test_dropout_follows_the_seed_in_a_recomputed_layer_too(place, short_path, monkeypatch):
    monkeypatch.setattr(attention, "SHORT_PATH", short_path)
    kind, options, dropout = DROPOUTS[place]
    network = training(adapted(toy(kind, **options), dropout=dropout), recomputes=False)
    passes = plain_passes(network)

    def slope(seed):
        with seeded(seed):
            losses = network.target_losses(RECORDS)
        return gradient(network.model, losses)

    first, other = slope(0), slope(1)
    training(network)
    assert torch.equal(slope(0), first)
    assert (first - other).norm() > 0.1 * first.norm()
    assert not passes


@pytest.mark.parametrize("kind", ["neox", "llama", "gemma3"])
def test_dropout_acts_where_the_models_own_does(kind, monkeypatch):
    """With one mask for every token, the two passes must agree."""

    def drop_by_column(states, p=0.5, training=True, inplace=False):
        return states * (1 + p * training * torch.arange(states.shape[-1]).sin())

    for owner in (torch.nn.functional, attention):
        monkeypatch.setattr(owner, "dropout", drop_by_column)
    rates = {"attention_dropout": 0.2, "hidden_dropout": 0.4, "attn_implementation": "eager"}
    network = training(adapted(toy(kind, **rates), dropout=0.3))
    both = network.target_losses(RECORDS), plain_losses(network.model, RECORDS)
    torch.testing.assert_close(*both, rtol=0, atol=1e-4)
    slopes = (gradient(network.model, own) for own in both)
    torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-4)


def test_a_cap_that_barely_shows_on_a_sample_still_holds():
    def faint(architecture, **own):
        shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
        config = transformers.AutoConfig.for_model(
            architecture, vocab_size=64, intermediate_size=48, initializer_range=1e-3, **shape | own
        )
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
        return Network(model.eval(), architecture)

    # The second names its cap in another way, and so is left to its own pass.
    for network in faint("gemma2"), faint("recurrent_gemma", block_types=["attention"]):
        assert bool(network.decoder) == (network.model.config.model_type == "gemma2")
        network.model.get_output_embeddings().weight.normal_(std=20)
        expected = network.model(torch.tensor([START]), use_cache=False).logits[0, -1]
        assert 29 < expected.abs().max() <= 30
        [found], _ = network.target_logits([Completion([*START, 2], len(START), 0)])
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-2)


@pytest.mark.parametrize("is_autocast", [False, True])
def test_half_precision_gives_fp32_logits_near_the_exact_ones(is_autocast):
    network = adapted(toy("llama", torch.float32 if is_autocast else torch.bfloat16))
    exact, passes = copy.deepcopy(network.model).float(), plain_passes(network)
    with torch.autocast("cpu", torch.bfloat16, enabled=is_autocast):
        answers, losses = network.answer_logits(QUESTIONS), network.target_losses(RECORDS)
    assert not passes
    torch.testing.assert_close(answers, plain_answers(exact), rtol=0, atol=0.15)
    expected = plain_losses(exact, RECORDS)
    torch.testing.assert_close(losses, expected, rtol=0, atol=0.15)
    slopes = gradient(network.model, losses), gradient(exact, expected)
    assert torch.cosine_similarity(*slopes, dim=0) > 0.99


def test_a_hook_on_a_linear_layer_takes_part_under_an_adapter_too():
    network = toy("llama")
    attention = network.model.base_model.layers[0].self_attn
    for layer in (attention.q_proj, attention.k_proj):
        layer.register_forward_hook(lambda layer, given, output: output.flip(-1))
    expected = plain_answers(adapted(network, layers="query-value").model).detach()
    np.testing.assert_allclose(network.read_answers(QUESTIONS), expected, rtol=0, atol=1e-4)


def test_a_packed_pass_that_fails_its_sample_is_dropped_and_that_is_said(monkeypatch):
    said = []
    monkeypatch.setattr(progress, "say", said.append)
    monkeypatch.setattr(decoder._Llama, "final_norm", "layers.0.input_layernorm")
    network = toy("llama")
    assert "using its slower plain one" in said[0]
    expected = plain_answers(network.model)
    np.testing.assert_allclose(network.read_answers(QUESTIONS), expected, rtol=0, atol=1e-4)


def test_running_out_of_memory_is_not_taken_for_a_difference(monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    network = toy("llama")
    monkeypatch.setattr(stepping.CachedSteps, "first", exhaust)
    with pytest.raises(torch.OutOfMemoryError):
        stepping.fastest_steps(network)
    monkeypatch.setattr(decoder.Decoder, "states", exhaust)
    with pytest.raises(torch.OutOfMemoryError):
        toy("llama")


def test_prompts_get_the_same_tokens_together_as_alone(any_backbone):
    encoder, rows = load_encoder(identify(any_backbone)), rows_of().labelled("train")[:12]
    odd = [Prompt("", (text,), "") for text in ("a ", "b ", "Red Rive", "Big Red Rive", "x")]
    marked = [Prompt(f"{start} {VECTOR} ", ("a",), " Yes or No:", True) for start in "AB"]
    for prompts in (like_prompts(rows) + odd, marked):
        assert encoder.questions(prompts) == [encoder.questions([own])[0] for own in prompts]
        for target in (YES, "r", " Cold Night, Blue City and Wild Storm"):
            alone = [encoder.completions([(own, target)])[0] for own in prompts]
            assert encoder.completions([(own, target) for own in prompts]) == alone
