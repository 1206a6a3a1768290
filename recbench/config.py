"""The settings of an evaluation, layered as preset < file < flags."""

import os
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from recbench.errors import InputError, unknown
from recbench.options import Options, flatten, merge, nested
from recbench.strict_yaml import parse_yaml

# `model: binllm` is short for `model: {name: binllm}`.
_NAMED_SECTIONS = ("model", "leak", "dataset", "task", "split", "backbone")

SplitName = Literal[
    "user-time", "global-time", "collm", "file-order", "leave-one-out", "random", "given"
]


class Choice(Options):
    """A plugin's name, and options that the plugin's own `Options` will check."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class SampleOptions(Options):
    users: int = Field(gt=0)
    """How many users to keep."""
    items: int = Field(gt=0)
    """Keep only ratings of this many most rated items."""
    rows_per_user: int = Field(gt=0)
    """Keep each user's first this many of those ratings."""


class SplitOptions(Options):
    name: SplitName | None = None
    """By default user-time; or given, for ready files."""
    valid: float | None = Field(None, ge=0, lt=1)
    """The share of rows for validation. Each split has its own default."""
    test: float | None = Field(None, gt=0, lt=1)
    """The share of rows for testing."""
    repeats: Literal["first", "last", "keep"] | None = None
    """Which rows of a repeated user and item stay. By default first; keep for collm and given."""
    core: int = Field(1, gt=0)
    """Keep only users and items that then all have at least this many rows."""
    seed: int = Field(0, ge=0)
    """Decides the random split and sampled candidates, which all of a run's seeds then share."""
    protocol: Literal["ml-1m", "amazon-book"] | None = None
    """Whose dates the collm split takes. By default the data set's own."""

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if (self.valid or 0) + (self.test or 0) >= 1:
            raise ValueError("valid and test must add up to less than 1")
        return self


class TaskOptions(Options):
    name: Literal["like", "topn"] = "like"
    """like predicts whether a user likes an item; topn ranks the whole catalogue for a user."""
    threshold: float | None = None
    """The lowest rating that counts as a like. By default 4, and 5 for Amazon-Book under collm;
    under topn, every row counts."""
    k: list[Annotated[int, Field(gt=0, le=10_000)]] = Field([1, 5, 10], min_length=1)
    """The lengths of the ranked lists that topn judges."""
    candidates: int | None = Field(None, gt=0)
    """Under topn, rank a user's targets against this many sampled items, not against all."""

    @model_validator(mode="after")
    def _candidates_are_ranked(self) -> Self:
        if self.candidates and self.name != "topn":
            raise ValueError("candidates are for --task topn")
        return self

    @field_validator("k", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, int) else given

    @field_validator("k")
    @classmethod
    def _ascending(cls, lengths: list[int]) -> list[int]:
        return sorted(set(lengths))


class HistoryOptions(Options):
    mode: Literal["frozen", "rolling"] = "frozen"
    """Frozen histories hold training rows only; rolling ones take in earlier held-out likes."""
    length: int = Field(10, ge=0)
    """How many liked items a history holds."""


class BackboneOptions(Options):
    name: str = Field("EleutherAI/pythia-14m", min_length=1)
    """A Hugging Face causal model's id, optionally as ID@REVISION, or a local folder."""
    max_tokens: int = Field(1024, gt=0)
    """Longer prompts lose their oldest history. The backbone's own limit applies too."""
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    """What the backbone is held and run in: fp32, bf16 or fp16. Adapters are always in fp32."""
    four_bit: bool = False
    """Hold the linear layers in 4 bits (NF4). It needs bitsandbytes."""
    tolerance: float = Field(0.25, gt=0)
    """The largest error against fp32, as a share of the scores' spread or the leak's effect."""
    gradient_checkpointing: bool = False
    """Compute each layer twice in training, and keep less in memory."""
    micro_batch: int | None = Field(None, gt=0)
    """The most rows in one pass of training. Gradients add up until the batch is complete."""
    processes: int = Field(1, gt=0, le=64)
    """How many copies of the backbone share each batch, each on its own GPUs."""
    shards: int = Field(1, gt=0, le=64)
    """Spread each copy's layers over this many GPUs."""
    allow_pickle: bool = False
    """Also load weights from pickle files, such as pytorch_model.bin."""

    @property
    def arithmetic(self) -> dict[str, Any]:
        """The options that change the numbers, where they are not at their defaults."""
        harmless = {"name", "max_tokens", "tolerance", "allow_pickle"}
        return self.model_dump(exclude=harmless, exclude_defaults=True)

    @property
    def is_reduced(self) -> bool:
        return self.four_bit or self.precision != "fp32"

    @property
    def number_format(self) -> str:
        return f"4 bits with {self.precision}" if self.four_bit else self.precision


class EndpointOptions(Options):
    url: str | None = Field(None, min_length=1)
    """--endpoint: an OpenAI-compatible server, such as http://127.0.0.1:8080/v1."""
    model: str | None = Field(None, min_length=1)
    """The model to ask for. By default the server's only one."""
    api: Literal["chat", "completions"] = "chat"
    """Use completions for a base model."""
    edition: str | int | None = None
    """Any label. Stored replies are reused only under the same one, so a new one asks afresh."""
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
        return self


class Settings(Options):
    format: Literal[1] = 1
    """The version of the configuration format."""
    preset: str = "quick"
    """The built-in settings that lie beneath the file and the flags."""
    model: Choice = Choice()
    leak: Choice = Choice()
    mitigations: list[Choice] = Field([])
    """Each is measured on its own, beside the unmitigated pair."""
    dataset: Choice = Choice()
    sample: SampleOptions | None = None
    """A dense slice of the data: `users`, `items` and `rows_per_user`. Null keeps it whole."""
    split: SplitOptions = SplitOptions()
    task: TaskOptions = TaskOptions()
    history: HistoryOptions = HistoryOptions()
    backbone: BackboneOptions = BackboneOptions()
    endpoint: EndpointOptions = EndpointOptions()
    score_on: Literal["test", "valid"] = "test"
    """The rows that are scored. Use valid while choosing settings."""
    baseline: str | None = None
    """The trivial model that is printed beside the results: by default item-rate, or mostpop."""
    trials: int = Field(0, ge=0)
    """Try this many settings of the model on the clean validation rows, and keep the best."""
    bootstrap_draws: int = Field(2000, ge=100, le=100_000)
    """How often users are resampled for an interval."""
    seed: int = Field(0, ge=0)
    """Decides the leak's sample, all training, and the bootstrap."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    threads: int | None = Field(None, gt=0, le=1024)
    """CPU threads, which decide how sums are rounded. By default, PyTorch's choice."""
    cases: int = Field(5, ge=0, le=100)
    """How many rows become case studies. With 0, verbatim completion is not measured either."""

    @field_validator("mitigations", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        listed = given if isinstance(given, list | tuple) else [given]
        return [{"name": each} if isinstance(each, str) else each for each in listed]


def resolve_settings(
    file: Path | None, flags: Mapping[str, Any], assignments: Mapping[str, Any]
) -> Settings:
    """Lay a configuration file over its preset, and dotted flags and assignments over both."""
    from_user = users_layer(file, flags, assignments)
    preset = _layer(_read_preset(from_user.get("preset", "quick")))
    dataset = from_user.get("dataset")
    if isinstance(dataset, Mapping) and (dataset.get("name") or dataset.get("path")):
        # A preset's slice belongs to its default data; data that the user names is used whole.
        preset.pop("sample", None)
        preset.pop("dataset", None)
    for_models, for_leaks = preset.pop("for_models", {}), preset.pop("for_leaks", {})
    if own := for_models.get(_name_in(from_user, "model")):
        preset["model"] = own
    if _name_in(from_user, "leak") and for_leaks:
        preset["leak"] = for_leaks
    return Settings.parse(merge(preset, from_user))


def users_layer(
    file: Path | None, flags: Mapping[str, Any], assignments: Mapping[str, Any]
) -> dict[str, Any]:
    """All that the user has said, as nested groups."""
    named, assigned = _layer(flags), _layer(assignments)
    by_flag = flatten(named)
    for key, value in flatten(assigned).items():
        if key in by_flag and by_flag[key] != value:
            raise _given_twice(key, by_flag[key], value)
    from_file = _layer(_read_config(file) if file else {})
    return merge(merge(from_file, assigned), named)


def _name_in(layer: Mapping[str, Any], section: str) -> str | None:
    group = layer.get(section)
    name = group.get("name") if isinstance(group, Mapping) else None
    return name if isinstance(name, str) else None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` texts as dotted flags, with each value read as YAML."""
    flags: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key.strip() and equals and text.strip()):
            raise InputError(f"--set takes key=value, such as seed=1, but got '{assignment}'.")
        key, value = key.strip(), parse_yaml(text, f"the value of {key}")
        if (earlier := flags.setdefault(key, value)) != value and earlier is not value:
            raise _given_twice(key, earlier, value)
    return flags


def _given_twice(key: str, first: Any, second: Any) -> InputError:
    return InputError(f"{key} is given twice, as {first!r} and {second!r}. Keep one.")


def _plain(value: Any) -> Any:
    """Python callers have NumPy numbers and paths where a file has numbers and text."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value


def _layer(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys and short forms, written out as nested groups."""
    layer: dict[str, Any] = {}
    for key, value in values.items():
        short = key in _NAMED_SECTIONS and not isinstance(value, Mapping)
        layer = merge(layer, nested({f"{key}.name" if short else key: _plain(value)}))
    return layer


def _read_preset(name: object) -> dict[str, Any]:
    files = resources.files("recbench_configs").joinpath("presets").iterdir()
    presets = {file.name.removesuffix(".yaml"): file for file in files}
    if not isinstance(name, str) or name not in presets:
        raise unknown("preset", str(name), presets)
    return dict(parse_yaml(presets[name].read_text(encoding="utf-8"), f"the preset {name}"))


def _read_config(file: Path) -> dict[str, Any]:
    try:
        values = parse_yaml(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(f"Cannot read the configuration {file}: {error.strerror}.") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{file} must hold `option: value` lines, such as `model: binllm`.")
    return values or {}
