"""Real architectures and real tokenizers at toy size, with random weights."""

import io

import sentencepiece
import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.options import BackboneOptions
from support.ratings import TITLES

_TEXT = [
    f'Question: User 1, item 0. Liked "{title}", "{title}". Enjoy "{title}"? Yes or No: {answer}'
    for title in TITLES.values()
    for answer in ("Yes", "No", "nothing")
]


def save(architecture, folder, **overrides):
    tokenizer = _sentencepiece(folder) if architecture == "llama" else _byte_level()
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    if architecture != "gpt2":
        shape["intermediate_size"] = 64
    if architecture in ("llama", "cohere"):
        shape["num_key_value_heads"] = 2
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=512,
        initializer_range=0.2,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        **shape | overrides,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def identify(folder, max_tokens=1024):
    return resolve_backbone(BackboneOptions(name=str(folder), max_tokens=max_tokens))


def _byte_level():
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(_TEXT, 400, special_tokens=["<|endoftext|>"], show_progress=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained._tokenizer, bos_token="<|endoftext|>", eos_token="<|endoftext|>"
    )


def _sentencepiece(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_TEXT),
        model_writer=model,
        model_type="bpe",
        vocab_size=380,
        byte_fallback=True,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return transformers.LlamaTokenizer.from_pretrained(folder, add_bos_token=True)
