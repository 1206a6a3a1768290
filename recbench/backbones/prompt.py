"""A prompt that can be shortened to fit a backbone's context."""

from dataclasses import dataclass

YES, NO = " Yes", " No"
VECTOR = "\N{OBJECT REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class Prompt:
    """Text in three pieces, so that a long one can lose its oldest history and nothing else."""

    opening: str
    history: tuple[str, ...]
    closing: str
    marked: bool = False
    """Each `VECTOR` in it marks the place of a vector. Otherwise it is text like any other."""

    def text(self, dropped: int = 0) -> str:
        return self.opening + (", ".join(self.history[dropped:]) or "nothing") + self.closing
