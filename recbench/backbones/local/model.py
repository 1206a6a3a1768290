"""A Hugging Face model as a writer."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from recbench.backbones.backbone import Backbone
from recbench.backbones.forward.network import Network
from recbench.backbones.language_model import Generation, LanguageModel, Likelihood, Request
from recbench.backbones.local.chat_encoding import ChatEncoder
from recbench.backbones.local.greedy import Greedy
from recbench.backbones.local.likelihoods import read_likelihoods
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.local.retrying import Answering, Question, retry_on_oom
from recbench.backbones.response_cache import Answer, ResponseCache
from recbench.cache.code import code_digest
from recbench.core import progress
from recbench.training.devices import choose_device


class LocalModel(LanguageModel):
    """Its weights load when the first answer is missing from the cache."""

    def __init__(self, backbone: Backbone, device: str, cache: Path, seed: int) -> None:
        self._backbone, self._device = backbone, choose_device(device)
        encoder = load_encoder(backbone)
        self._transcriber = ChatEncoder(encoder.tokenizer, encoder.max_tokens)
        self.is_chat = self._transcriber.is_chat
        identity = [backbone.key, self._device.arithmetic, seed, code_digest([LocalModel])]
        self._cache = ResponseCache(cache, identity)

    def write(self, requests: Sequence[Request], later: int = 0) -> list[Generation]:
        openings = [self._transcriber.opening(request) for request in requests]
        answers = self._answers("writing replies", openings, lambda new: self._greedy.write(new))
        return [Generation(**answer) for answer in answers]

    def likelihoods(self, texts: Sequence[tuple[str, str]]) -> list[Likelihood]:
        completions = [self._transcriber.completion(context, text) for context, text in texts]
        answers = self._answers(
            "reading likelihoods", completions, lambda new: read_likelihoods(self._network, new)
        )
        return [
            Likelihood(np.array(answer["log_probabilities"]), np.array(answer["standardised"]))
            for answer in answers
        ]

    @property
    def versions(self) -> list[str]:
        adapters = (f" + adapter {stage.key[:12]}" for stage in self._backbone.adapters)
        return [self._backbone.revision + "".join(adapters)]

    @property
    def parameters(self) -> int:
        key = self._cache.key("parameters")
        if not self._cache.find([key]):
            self._cache.store({key: {"count": self._network.model.num_parameters()}})
        return int(self._cache.find([key])[key]["count"])

    @cached_property
    def _network(self) -> Network:
        return load_network(self._backbone, self._device.name)

    @cached_property
    def _greedy(self) -> Greedy:
        return Greedy(self._network, self._transcriber)

    def _answers(
        self, label: str, questions: Sequence[Question], answer: Answering[Question]
    ) -> list[Answer]:
        keys = [self._cache.key(question) for question in questions]
        known = self._cache.find(keys)
        if new := {key: own for key, own in zip(keys, questions, strict=True) if key not in known}:
            with progress.bar(label, len(known) + len(new), len(known)) as advance:
                for some in retry_on_oom(label, answer, new):
                    self._cache.store({key: vars(each) for key, each in some.items()})
                    advance(len(some))
            known |= self._cache.find(new)
        return [known[key] for key in keys]
