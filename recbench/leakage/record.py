"""One piece of a leak's text."""

from dataclasses import dataclass

from recbench.backbones.prompt import Prompt


@dataclass(frozen=True)
class Record:
    """One piece of leak text. The backbone is trained to continue `prompt` with `target`."""

    source: str
    prompt: Prompt
    target: str

    def text(self) -> str:
        return self.prompt.text() + self.target
