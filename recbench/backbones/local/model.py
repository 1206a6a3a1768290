"""A Hugging Face model on this machine. Importing this loads no torch."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from recbench.backbones.backbone import Backbone
from recbench.backbones.encoding import Encoder
from recbench.backbones.given_adapter import NO_TUNING_IN_FOUR_BITS
from recbench.backbones.language_model import (
    ALL_CAPABILITIES,
    Choices,
    Generation,
    LanguageModel,
    Request,
    TokenLogprobs,
)
from recbench.backbones.local.chat_encoding import ChatEncoder
from recbench.backbones.local.finetuning import Finetuning, train_adapter
from recbench.backbones.local.precision import check_adapter, check_backbone
from recbench.backbones.lora import Lora
from recbench.backbones.prompt import Text, as_prompt
from recbench.backbones.response_cache import ResponseCache
from recbench.backbones.transcript import note_likelihoods
from recbench.cache.code import code_digest
from recbench.cache.stages import StageCache
from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.digests import derive_seed, list_digest
from recbench.core.errors import InputError, RunError
from recbench.core.log import Log
from recbench.core.rehearsal import replaceable
from recbench.training.plan import Training

if TYPE_CHECKING:
    from recbench.backbones.forward.network import Network
    from recbench.backbones.local.beams import BeamSearch
    from recbench.backbones.local.choosing import ChoiceSearch


class LocalModel(LanguageModel):
    """Its weights load when the first answer is missing from the cache."""

    capabilities = ALL_CAPABILITIES

    def __init__(
        self, backbone: Backbone, device: str, stages: StageCache, seed: int, log: Log
    ) -> None:
        self.backbone, self.key = backbone, backbone.key
        self._device, self._stages, self._seed, self._log = device, stages, seed, log

    @property
    def is_chat(self) -> bool:
        return self._encoder.is_chat

    @replaceable
    def loglikelihood(self, pairs: Sequence[tuple[Text, str]]) -> list[TokenLogprobs]:
        from recbench.backbones.local.likelihoods import read_likelihoods

        completions = [self._encoder.completion(context, text) for context, text in pairs]
        self._count_truncated(sum(each.dropped > 0 for each in completions))
        answers = self._answers(
            "reading likelihoods", completions, lambda new: read_likelihoods(self._network, new)
        )
        note_likelihoods(pairs, (sum(own[0]) for own in answers), [c.dropped for c in completions])
        return [
            TokenLogprobs(np.array(logprobs), np.array(standardised), is_greedy)
            for logprobs, standardised, is_greedy in answers
        ]

    def next_token_logprobs(self, prompts: Sequence[Text], tokens: Sequence[str]) -> Floats:
        found = self.loglikelihood([(prompt, token) for prompt in prompts for token in tokens])
        return np.array([each.logprobs.sum() for each in found]).reshape(-1, len(tokens))

    @replaceable
    def complete(self, requests: Sequence[Request], later: int = 0) -> list[Generation]:
        prompts = [self._encoder.encode(request) for request in requests]
        answers = self._answers("generating", prompts, lambda new: self._generator.generate(new))
        return [Generation(*answer) for answer in answers]

    @replaceable
    def embed(self, texts: Sequence[str]) -> Floats:
        from recbench.backbones.local.embeddings import read_last_states

        questions = [("embed", self._encoder.alone(text)) for text in texts]

        def read(new: dict[str, Any]) -> Iterator[dict[str, Floats]]:
            return read_last_states(self._network, {key: own for key, (_, own) in new.items()})

        return np.array(self._answers("embedding", questions, read))

    def finetune(
        self,
        examples: Sequence[tuple[Text, str]],
        *,
        name: str,
        lora: Lora = Lora(),  # noqa: B008
        training: Training = Training(),  # noqa: B008
        new_tokens: Sequence[str] = (),
    ) -> "LocalModel":
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
            raise RunError(f"The name {name!r} of a fine-tuning may hold only a-z, 0-9, _ and -.")
        texts = [(as_prompt(prompt), target) for prompt, target in examples]
        if bad := [pair for pair in texts if not (isinstance(pair[1], str) and pair[1])]:
            raise RunError(f"Each example needs text as its target, but one has {bad[0][1]!r}.")
        if self.backbone.given_adapter:
            if self.backbone.options.four_bit:
                raise InputError(NO_TUNING_IN_FOUR_BITS)
            self._log.warnings.append(f"The fine-tuning {name} was trained on top of the adapter.")
        self._log.used_backbone = True
        seed, place = derive_seed(self._seed, name), (self._device, self._stages)
        job = Finetuning(self.backbone, lora, training, seed, texts, tuple(new_tokens))
        check_backbone(self.backbone, *place)
        # The parent's key is among the inputs, so a dirty adapter cannot reach the clean arm.
        inputs = vars(job) | {"backbone": self.key, "examples": list_digest(texts)}
        make = partial(train_adapter, job, self._device)
        adapter = self._stages.build(name, make, inputs=inputs, shared=True)
        tuned = self.backbone.with_adapter(adapter)
        self._log.add(name, adapter.facts)
        self._log.values.update(check_adapter(self.backbone, tuned, texts, *place))
        return LocalModel(tuned, *place, self._seed, self._log)

    def without_adapters(self) -> "LocalModel":
        return LocalModel(self.backbone.base, self._device, self._stages, self._seed, self._log)

    def load(self) -> tuple[Any, Any]:
        from recbench.backbones.local.loading import load_encoder, load_network

        self._log.used_backbone = True
        model = load_network(self.backbone, self._device).model
        for weight in model.parameters():
            weight.requires_grad_(weight.is_floating_point())
        return model, load_encoder(self.backbone).tokenizer

    @property
    def versions(self) -> list[str]:
        given = self.backbone.given_adapter
        keys = [*([given.revision] if given else []), *(own.key for own in self.backbone.adapters)]
        return [self.backbone.revision + "".join(f" + adapter {key[:12]}" for key in keys)]

    @property
    def parameters(self) -> int:
        return self._count_parameters()

    @replaceable
    def _count_parameters(self) -> int:
        key = self._cache.key("parameters")
        if not self._cache.find([key]):
            self._cache.store({key: self._network.model.num_parameters()})
        return int(self._cache.find([key])[key])

    @replaceable
    def _search(
        self, requests: Sequence[Request], n: int, choices: Sequence[Choices] | None
    ) -> list[list[Generation]]:
        def search(new: dict[str, Any]) -> Iterator[dict[str, list[Generation]]]:
            if choices:
                asked = {key: (request, by_key[among]) for key, (request, _, among) in new.items()}
                return self._chooser.search(asked, n)
            return ({key: self._generator.search(own[0], n)} for key, own in new.items())

        by_key = {own.key: own for own in choices or ()}
        keys = [own.key for own in choices] if choices else [None] * len(requests)
        questions = [(request, n, key) for request, key in zip(requests, keys, strict=True)]
        answers = self._answers("searching beams", questions, search)
        return [[Generation(*beam) for beam in beams] for beams in answers]

    def _fitted(self, prompt: Text, max_tokens: int) -> str:
        if isinstance(prompt, str):
            return prompt
        room = Encoder(self._encoder.tokenizer, self._encoder.room_before(max_tokens))
        [fitted] = room.completions([(prompt, "")])
        self._count_truncated(fitted.dropped > 0)
        return prompt.text(fitted.dropped)

    def _count_truncated(self, count: int) -> None:
        if count:
            values = self._log.values
            values["prompts/truncated"] = values.get("prompts/truncated", 0.0) + count

    def _answers(self, label: str, questions: list[Any], answer: Callable[..., Any]) -> list[Any]:
        """Each as the cache has it. `answer` gets the missing ones by key, and yields batches."""
        from recbench.training.memory import retry_on_oom

        self._log.used_backbone = True
        keys = [self._cache.key(question) for question in questions]
        known = self._cache.find(keys)
        if new := {key: own for key, own in zip(keys, questions, strict=True) if key not in known}:
            with progress.bar(label, len(known) + len(new), len(known)) as advance:
                for some in retry_on_oom(label, answer, new):
                    self._cache.store(some)
                    advance(len(some))
            known |= self._cache.find(new)
        return [known[key] for key in keys]

    @cached_property
    def _cache(self) -> ResponseCache:
        from recbench.training.devices import choose_device

        arithmetic = choose_device(self._device).arithmetic
        identity = [self.key, arithmetic, self._seed, code_digest([LocalModel])]
        return ResponseCache(self._stages.root.with_name("replies"), identity)

    @cached_property
    def _encoder(self) -> ChatEncoder:
        from recbench.backbones.local.loading import load_encoder

        return ChatEncoder(load_encoder(self.backbone))

    @cached_property
    def _network(self) -> "Network":
        from recbench.backbones.local.loading import load_network

        return load_network(self.backbone, self._device)

    @cached_property
    def _generator(self) -> "BeamSearch":
        from recbench.backbones.local.beams import BeamSearch

        return BeamSearch(self._network, self._encoder)

    @cached_property
    def _chooser(self) -> "ChoiceSearch":
        from recbench.backbones.local.choosing import ChoiceSearch

        return ChoiceSearch(self._network, self._encoder)
