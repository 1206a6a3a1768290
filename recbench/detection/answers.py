"""Finding the answer in a reply."""

import re
from dataclasses import dataclass

from recbench.backbones.language_model import Generation, without_thoughts
from recbench.data.listings import Listing
from recbench.readers.formats.layout import Splitter

# "I don't know" is a miss, and "I Can't Sleep" is a film.
_REFUSAL = re.compile(
    r"\b(?:can ?not|can['’]t|won['’]t|unable to|not able to|not allowed to)\s+"  # noqa: RUF001
    r"(?:help|assist|provide|share|reproduce|disclose|comply|fulfil+|do that)\b",
    re.IGNORECASE,
)
_FENCE = re.compile(r"^```.*$", re.MULTILINE)
_LEAD_IN = re.compile(r"\A.*:[ \t]*\n\s*(?=\S)")
_BOLD = re.compile(r"^\*\*(.+)\*\*$")
_SPACED_NUMBERS = re.compile(r"[\d.\s]+")
_WRAPPER = r"[`*\"']*"


@dataclass(frozen=True)
class Answer:
    text: str = ""
    fault: str | None = None
    """Why there is nothing to judge: a reply's own fault, or cut-off."""


def read_answer(reply: Generation, listing: Listing, position: int, is_chat: bool) -> Answer:
    """A base model goes on from the line's opening. A chat model may repeat it, or talk first."""
    if reply.error:
        return Answer(fault=reply.error)
    written, has_begun = reply.text, True
    if is_chat:
        said = without_thoughts(reply.text)
        written, has_begun = _after_opening(said, listing, position)
        if not has_begun and _REFUSAL.search(said):
            return Answer(fault="refused")
    line, newline, _ = written.partition("\n")
    fields = _fields(line.strip(), listing, listing.answer(position))
    text = listing.separator.join(fields[: listing.width])
    # Once an answer is twice the truth's length, no ending could make it a match.
    is_settled = newline or fields[listing.width :] or len(text) > 2 * len(listing.answer(position))
    if reply.truncated and not (has_begun and is_settled):
        return Answer(fault="cut-off")
    return Answer(text) if text else Answer(fault="empty")


def _fields(line: str, listing: Listing, truth: str) -> list[str]:
    separator = listing.separator
    # A title with a comma is right even if the model leaves out its quotes.
    if listing.width == 1 and f"{line}{separator}".startswith(truth + separator):
        return [truth, *line.removeprefix(truth).split(separator)[1:]]
    if separator.isspace() and _SPACED_NUMBERS.fullmatch(line) and truth.isdigit():
        return line.split()
    fields = [each.strip() for each in Splitter(separator, True).cells(line)]
    return [each if each == truth else _BOLD.sub(r"\1", each) for each in fields]


def _after_opening(reply: str, listing: Listing, position: int) -> tuple[str, bool]:
    """What follows the repeated opening, and whether there was one. If not, the bare reply."""
    own_id = re.escape(listing.opening(position).removesuffix(listing.separator))
    separator = re.escape(listing.separator)
    # Models write spaces for a tab, but `5 ` may stand for `5<tab>` only at the start of a line.
    starts = "^", rf"\s(?={_WRAPPER}{own_id} *{separator})"
    between = r"[ \t]+" if listing.separator.isspace() else rf" *{separator} *"
    opened = rf"({_WRAPPER}){own_id}{between}(.*)(\n?)"
    echo = next(filter(None, (re.search(at + opened, reply, re.MULTILINE) for at in starts)), None)
    if echo is None:
        return _LEAD_IN.sub("", _FENCE.sub("", reply).strip()).strip("`"), False
    wrapper, line, newline = echo[1][::-1], echo[2], echo[3]
    if wrapper and wrapper in line:
        return line.rpartition(wrapper)[0] + "\n", True
    return line + newline, True
