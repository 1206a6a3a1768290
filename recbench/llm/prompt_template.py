"""Text with named fields. Nothing in a template, or in a value, is ever evaluated."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from string import Formatter
from typing import Any

from recbench.backbones.prompt import Prompt, as_prompt
from recbench.core.errors import InputError, unknown


class PromptTemplate:
    """A prompt's wording, with fields in braces. Write `{{` and `}}` for a brace itself.

    The fields `history` and `disliked_history` take lists of titles, which are put in quotes. A
    prompt that is too long loses the oldest titles of `history`.

    >>> PromptTemplate("{user} liked {history}. Next:").fill(user="Ann", history=["Up"]).text()
    'Ann liked "Up". Next:'

    Args:
        text: The template.
        known: If given, any other field is refused.
        called: What error messages call the template, such as an option's name.
    """

    def __init__(
        self, text: str, known: Collection[str] | None = None, called: str = "a template"
    ) -> None:
        try:
            parsed = list(Formatter().parse(text))
        except ValueError as error:
            cure = "Write {{ or }} for a brace."
            raise InputError(f"Cannot read {called}: {error}. {cure}") from None
        self._pieces = [(literal, field) for literal, field, _, _ in parsed]
        self.fields = [field for _, field in self._pieces if field is not None]
        """Their names, in the order in which they stand."""
        for _, field, form, conversion in parsed:
            if field is not None and known is not None and field not in known:
                raise unknown(f"field in {called}:", field, known)
            if field is not None and (form or conversion or not field.isidentifier()):
                raise InputError(f"A field in {called} is a name alone, unlike that of '{field}'.")
        if self.fields.count("history") > 1:
            raise InputError(f"The field history may stand only once in {called}.")

    def fill(self, **values: Any) -> Prompt:
        """The prompt, from a value for each field. Values that it has no field for are ignored."""
        if missing := [field for field in self.fields if field not in values]:
            raise unknown("field in a template:", missing[0], values)
        parts = [""]
        for literal, field in self._pieces:
            parts[-1] += literal
            if field == "history":
                parts.append("")
            elif field == "disliked_history":
                parts[-1] += ", ".join(_quoted(values[field])) or Prompt.empty
            elif field is not None:
                parts[-1] += str(values[field])
        if len(parts) == 1:
            return as_prompt(parts[0])
        return Prompt(parts[0], _quoted(values["history"]), parts[1])


def split_before(template: PromptTemplate, field: str) -> tuple[PromptTemplate, PromptTemplate]:
    """The parts before the field and from it on. A space before it goes with the field."""
    texts = [
        literal.replace("{", "{{").replace("}", "}}") + (f"{{{name}}}" if name else "")
        for literal, name in template._pieces
    ]
    place = [name for _, name in template._pieces].index(field)
    start = "".join(texts[: place + 1]).removesuffix(f"{{{field}}}").removesuffix(" ")
    return PromptTemplate(start), PromptTemplate("".join(texts).removeprefix(start))


def _quoted(titles: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(_in_quotes, titles))


@lru_cache(maxsize=2**18, typed=True)
def _in_quotes(title: str) -> str:
    """Held once, since a million prompts share a few thousand titles."""
    return f'"{title}"'
