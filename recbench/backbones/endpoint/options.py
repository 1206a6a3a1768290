"""How an endpoint is reached, and what may be spent on it."""

import json
import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from recbench.core.options import Options, is_null

LENGTH_FIELDS = ("max_tokens", "max_completion_tokens")
_OF_THE_QUESTION = {"model", "messages", "prompt", "suffix"}
_OF_THE_ANSWER = {"stream", "stream_options", "n", "best_of", "echo", "logprobs", "top_logprobs"}
_SECRET_FIELD = re.compile(
    r'"([\w-]*(?:api[_-]?key|access[_-]?token|authorization|password|secret(?:[_-]?key)?))": "',
    re.IGNORECASE,
)

SAMPLED = "replies are sampled, not greedy, and asking afresh gives other results"


class EndpointOptions(Options):
    url: str | None = Field(None, min_length=1)
    """--endpoint: an OpenAI-compatible server, such as http://127.0.0.1:8080/v1."""
    model: str | None = Field(None, min_length=1)
    """The model to ask for. By default the server's only one."""
    api: Literal["chat", "completions"] = "chat"
    """Use completions for a base model."""
    edition: str | int | None = None
    """Any label. Stored replies are reused only under the same one, so a new one asks afresh."""
    body: dict[str, JsonValue] | None = Field(None, exclude_if=is_null)
    """Fields to add to every request, such as {reasoning_effort: none}. Null drops a field."""
    concurrency: int = Field(4, gt=0, le=256)
    """How many requests may be under way at once."""
    timeout: float = Field(120, gt=0, le=86_400)
    """Seconds to wait for a reply."""
    retries: int = Field(5, ge=0, le=100)
    """Further tries after a rate limit, a server's error or a time-out."""
    max_requests: int = Field(5000, ge=0)
    """The most requests that one run may send, retries included."""
    max_cost: float | None = Field(None, gt=0)
    """The most that one run may spend, in the currency of the two prices."""
    input_price: float | None = Field(None, ge=0)
    """Of a million tokens of prompts."""
    output_price: float | None = Field(None, ge=0)
    """Of a million tokens of replies."""

    @property
    def capabilities(self) -> frozenset[str]:
        """Likelihoods also need a server that echoes its prompt."""
        always = frozenset({"generate", "next_token_logprobs"})
        return always if self.api == "chat" else always | {"loglikelihood"}

    @property
    def body_text(self) -> str | None:
        """As one value, in which a dropped field still shows."""
        return json.dumps(self.body, sort_keys=True) if self.body else None

    @property
    def identity(self) -> dict[str, str | int | None]:
        """What decides the answers, beside the model's name."""
        return {"url": self.url, "api": self.api, "edition": self.edition, "body": self.body_text}

    @property
    def params(self) -> dict[str, JsonValue]:
        """For MLflow, which takes no null, and not every name."""
        return self.model_dump(mode="json") | {"body": self.body_text}

    @field_validator("body")
    @classmethod
    def _keeps_the_protocol(cls, body: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if not body:
            return None
        if own := sorted(body.keys() & (_OF_THE_QUESTION | _OF_THE_ANSWER)):
            raise ValueError(f"{own[0]} cannot be set or dropped, since recbench depends on it")
        for name in LENGTH_FIELDS:
            if (limit := body.get(name)) is not None and not (type(limit) is int and limit > 0):
                raise ValueError(f"{name} must be a whole number above 0, or null")
        if secret := _SECRET_FIELD.search(json.dumps(body, allow_nan=False)):
            raise ValueError(
                f"{secret[1]} would be stored with the results. A key goes in the environment "
                "variable OPENAI_API_KEY"
            )
        return body

    @field_validator("url")
    @classmethod
    def _is_a_bare_address(cls, url: str | None) -> str | None:
        """Settings are stored and shown, so no message here may repeat the address."""
        if url is None:
            return None
        if set(url) & set("@?#"):
            raise ValueError(
                "the address may hold no user name, password or query; a key belongs in the "
                "environment variable OPENAI_API_KEY"
            )
        try:
            parts = urlsplit(url)
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not (is_sound and url.isprintable()) or " " in url:
            raise ValueError("give an address such as http://127.0.0.1:8080/v1")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _costs_have_prices(self) -> Self:
        prices = (self.input_price, self.output_price)
        if None in prices and (self.max_cost or prices != (None, None)):
            raise ValueError("a cost needs both input_price and output_price")
        body = self.body or {}
        is_unlimited = "max_tokens" in body and not any(map(body.get, LENGTH_FIELDS))
        if is_unlimited and None not in prices:
            raise ValueError("a cost needs a longest reply, so set body.max_completion_tokens")
        return self
