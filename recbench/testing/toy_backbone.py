"""A real architecture and tokenizer at toy size, so that checking an LLM needs no download."""

from pathlib import Path

from safetensors.torch import save_model
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from recbench.backbones.prompt import NO, YES
from recbench.llm.prompts import like_prompts
from recbench.testing.toy import toy_rows
from recbench.training.devices import seeded

_END = "<|end|>"


def write_toy_backbone(folder: Path) -> Path:
    """Its weights are random, and its tokenizer can spell any text."""
    texts = [p.text() + end for p in like_prompts(toy_rows("like").table) for end in (YES, NO)]
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(texts, 400, special_tokens=[_END], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, eos_token=_END)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        # Large enough for every token of a prompt to move the score.
        initializer_range=0.2,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    tokenizer.save_pretrained(folder)
    config.save_pretrained(folder)
    with seeded(0):
        # `save_pretrained` would draw a progress bar.
        save_model(LlamaForCausalLM(config), str(folder / "model.safetensors"))
    return folder
