"""The options of an audit."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recbench.backbones.endpoint.options import EndpointOptions
from recbench.backbones.lora import Lora
from recbench.backbones.options import BackboneOptions
from recbench.core.options import Choice, Options, as_choices, as_list

FEWEST_ROWS = 50
PROBE_METHOD = "probe"
"""In a calibration, the `method` of a probe's own figures, beside the detectors' names."""

_USUAL_DETECTORS = [Choice(name=name) for name in ("loss", "ratio", "min-k", "min-k++")]

Strategy = Literal["few-shot", "zero-shot", "chain-of-thought"]


class AuditOptions(Options):
    probes: list[Choice] = Field([])
    """By default item, user and interaction, as far as the data has their files."""
    rows: Annotated[int, Field(ge=FEWEST_ROWS)] | Literal["all"] = 100
    """How many lines each probe asks for, or all."""
    strategies: list[Strategy] = Field(["few-shot"], min_length=1)
    """Any of few-shot, zero-shot and chain-of-thought."""
    examples: int = Field(3, gt=0)
    """A few-shot question follows this many of the lines before its own."""
    chat_rows: int = Field(1, gt=0)
    """The examples grow by a line with each line, and restart after this many. The paper has 50."""
    control_rows: int = Field(25, ge=0)
    """How many of the lines each control asks for again. With 0 there are no controls."""
    max_tokens: int = Field(48, gt=0)
    """The longest reply."""
    reasoning_tokens: int = Field(128, gt=0)
    """The longest reasoning before a chain-of-thought reply."""
    name: str | None = Field(None, min_length=1)
    """What prompts call the data set. By default its publisher's name for it."""
    detectors: list[Choice] = Field(_USUAL_DETECTORS)
    """Each is a name, or {name: NAME, OPTION: VALUE}. Their p-values are corrected together."""
    reference: str | None = Field(None, min_length=1)
    """For the ratio detector: a Hugging Face causal model that has not seen the data."""
    min_k: float = Field(0.2, gt=0, le=1)
    """The share of a text's least likely tokens that Min-K% and Min-K%++ average."""

    @field_validator("probes", "detectors", "strategies", mode="before")
    @classmethod
    def _each_once(cls, given: Any) -> Any:
        listed = as_list(given)
        return [each for place, each in enumerate(listed) if each not in listed[:place]]

    _named = field_validator("probes", "detectors", mode="before")(as_choices)


class CalibrationOptions(Options):
    doses: list[Annotated[int, Field(gt=0)]] = Field([2, 8, 32], min_length=1)
    """A backbone is trained on the leak for each of these numbers of passes."""
    rows: Annotated[int, Field(ge=100)] | Literal["all"] = 400
    """How many lines of each file take part, or all. Half of them leak."""
    passage: int = Field(8, gt=0, le=50)
    """Lines leak in passages of this many, since a crawler finds them next to one another."""
    lora: Lora = Lora(rank=32, alpha=64)
    batch_size: int = Field(4, gt=0)
    """Passages in one step."""
    learning_rate: float = Field(1e-3, gt=0)
    """The step size at its peak."""

    _one_or_several = field_validator("doses", mode="before")(as_list)


class AuditSettings(Options):
    format: Literal[1] = 1
    """The version of the configuration format."""
    dataset: Choice = Choice()
    backbone: BackboneOptions = BackboneOptions()
    endpoint: EndpointOptions = EndpointOptions()
    audit: AuditOptions = AuditOptions()
    calibrate: bool = False
    """--calibrate: also plant known leaks, and measure how well each method finds them."""
    calibration: CalibrationOptions = CalibrationOptions()
    seed: int = Field(0, ge=0)
    """Decides the lines that are asked for, the controls and the planted leaks."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    threads: int | None = Field(None, gt=0, le=1024)
    """CPU threads, which decide how sums are rounded. By default, PyTorch's choice."""

    def used(self) -> dict[str, Any]:
        """As plain values, without the groups that play no part."""
        unused = {"backbone" if self.endpoint.url else "endpoint"}
        unused |= set() if self.calibrate else {"calibration"}
        return self.model_dump(mode="json", exclude=unused)
