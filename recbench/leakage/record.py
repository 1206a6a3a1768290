"""One piece of a leak's text."""

from dataclasses import dataclass

from recbench.backbones.prompt import Prompt
from recbench.core.errors import RunError

IN_DOMAIN = "in-domain"


@dataclass(frozen=True)
class Record:
    """One piece of leak text. The backbone is trained to continue `prompt` with `target`."""

    source: str
    """Where it is from, such as in-domain. Outputs count the records of each source."""
    prompt: Prompt
    """Given, and not trained on."""
    target: str
    """Trained on. It usually starts with a space."""

    def text(self) -> str:
        """The prompt and the target together."""
        return self.prompt.text() + self.target


def checked(record: object) -> Record:
    if not (isinstance(record, Record) and isinstance(record.prompt, Prompt)):
        raise RunError(f"Its text must be Records of Prompts, not {record!r}.")
    if not (isinstance(record.target, str) and record.target):
        raise RunError(f"A record has no text as its target: {record!r}.")
    return record
