"""Scoring yes/no prompts, against llama.cpp's server with the same weights in fp32."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import torch

from benchmarks.speed.timing import Row, Unavailable, agreement, race
from benchmarks.speed.workload import SMOLLM, TOLERANCE, Scorer, backbone, default_prompts
from recbench.backbones.downloaded import downloaded_folder
from recbench.backbones.encoding import Question
from recbench.backbones.prompt import Prompt
from tests.support.llama_server import llama_server, write_gguf

_PROMPTS = 150
_SLOTS, _FLASH_ATTENTION = (6, 10, 16), ("on", "off")
"""Its BLAS multiplies only 32 tokens or more, so one slot is three times as slow."""
_FLASH_TOLERANCE = 2e-2
"""Its flash attention rounds keys and values to fp16, whatever the cache holds."""
_BIAS = 50


def scoring() -> Row:
    if not shutil.which("llama-server"):
        raise Unavailable(
            "It needs llama.cpp's llama-server on the PATH. `./run bench` installs it from "
            "conda-forge if micromamba is there."
        )
    ours, prompts = Scorer(SMOLLM), default_prompts(_PROMPTS)
    ours(prompts)
    with TemporaryDirectory() as folder:
        weights = downloaded_folder(SMOLLM, backbone(SMOLLM).revision)
        server = partial(_server, write_gguf(weights, Path(folder, "model.gguf"), "smollm"), ours)

        def trial(settings: tuple[int, str]) -> float:
            with server(*settings) as theirs:
                return race({"theirs": partial(theirs, prompts)}, rounds=1)[0]["theirs"]

        slots, flash = min(product(_SLOTS, _FLASH_ATTENTION), key=trial)
        with server(slots, flash) as theirs:
            times, scores = race(
                {"ours": partial(ours, prompts), "theirs": partial(theirs, prompts)}
            )
    tolerance = _FLASH_TOLERANCE if flash == "on" else TOLERANCE[SMOLLM]
    apart = agreement("llama.cpp", scores["ours"], scores["theirs"], tolerance)
    return Row(
        "Scoring yes/no prompts, SmolLM2-135M",
        "llama.cpp with its prompt cache",
        times["theirs"] / times["ours"],
        1.5,
        f"{len(prompts)} prompts in {times['ours']:.2f} s, against {times['theirs']:.2f} s with "
        f"{slots} slots and flash attention {flash}; scores within {apart:.1g}.",
    )


@contextmanager
def _server(
    file: Path, ours: Scorer, slots: int, flash: str
) -> Iterator[Callable[[list[Prompt]], np.ndarray]]:
    """Each slot caches its last prompt. The cache in RAM would recall an earlier round's."""
    options = f"--threads {torch.get_num_threads()} --flash-attn {flash} --parallel {slots}"
    # With one cache for all slots, their tokens are multiplied together.
    options += f" --kv-unified --ctx-size {64 * slots} --cache-ram 0"
    with llama_server(file, options.split()) as url:
        yield lambda prompts: _log_odds(url, slots, ours.encoder.questions(prompts))


def _log_odds(url: str, slots: int, questions: Sequence[Question]) -> np.ndarray:
    """Sorted prompts are dealt out so that each slot gets a run of them, with shared starts."""
    tokens, yes, no = [own.tokens for own in questions], questions[0].yes, questions[0].no
    runs = np.array_split(sorted(range(len(tokens)), key=tokens.__getitem__), slots)
    order = [run[turn] for turn in range(len(runs[0])) for run in runs if turn < len(run)]
    # An equal bias makes them the top two, and spares it a sort of the whole vocabulary.
    body = {
        "prompt": [tokens[row] for row in order],
        "cache_prompt": True,
        "n_predict": 1,
        "logit_bias": [[yes, _BIAS], [no, _BIAS]],
        "samplers": ["top_k"],
        "top_k": 2,
        "n_probs": 2,
        "post_sampling_probs": True,
    }
    request = Request(f"{url.removesuffix('/v1')}/completion", json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    with build_opener(ProxyHandler({})).open(request, timeout=600) as response:
        replies = json.load(response)
    scores = np.full(len(tokens), np.nan)
    for reply in replies:
        [written] = reply["completion_probabilities"]
        shares = {own["id"]: own["prob"] for own in written["top_probs"]}
        scores[order[reply["index"]]] = np.log(shares[yes] / shares[no])
    return scores
