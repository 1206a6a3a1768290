"""Bytes in any encoding and with any line end, as UTF-8 blocks of whole lines."""

import codecs
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from itertools import chain

from recbench.core.errors import InputError
from recbench.readers.formats.files import MIB, File
from recbench.readers.formats.table import Account

MAX_LINE = 16 * MIB
LATIN = "Latin-1"

# Left to choose among single-byte encodings, chardet takes MovieLens's movies.dat for Baltic.
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\[?\s*\{")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


class Text:
    """Iterate once. Every block ends with a line feed, and `encoding` says what was met."""

    def __init__(self, file: File, chunks: Iterator[bytes], encoding: str | None) -> None:
        import chardet

        first = next(chunks)
        self.file, self._chunks = file, chain([first], chunks)
        is_marked = first.startswith(codecs.BOM_UTF8)
        wide = chardet.detect(first[:4096], include_encodings=_WIDE, no_match_encoding=None)
        self._declared = (wide["encoding"] or "").upper() or (None if is_marked else encoding)
        self.encoding = self._declared or "UTF-8"
        self.ends_mid_line = False

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._transcoded() if self._declared else self._chunks
        return map(self._as_utf8, self._whole_lines(chunks))

    def _transcoded(self) -> Iterator[bytes]:
        try:
            # Refuses codecs that give no text, such as base64, which `iterdecode` would take.
            b"a".decode(self.encoding, "ignore")
            for text in codecs.iterdecode(self._chunks, self.encoding):
                yield text.encode()
        except LookupError:
            raise InputError(f"dataset.encoding is '{self.encoding}', which is unknown.") from None
        except UnicodeError as error:
            raise InputError(f"{self.file} is not valid {self.encoding}: {error}.") from None

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        rest, lines = b"", 0
        for chunk in _with_json_whole(chunks):
            data = rest + chunk
            # The next chunk may begin with the second half of this line end.
            held = b"\r" if data.endswith(b"\r") else b""
            if b"\r" in data:
                data = data[: len(data) - len(held)].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            end = data.rfind(b"\n") + 1
            is_json = not lines and _JSON_START.match(data)
            if (data.find(b"\n") if end else len(data)) > MAX_LINE and not is_json:
                limit = f"{MAX_LINE // MIB} MiB"
                raise InputError(f"{self.file}, line {lines + 1}: longer than the limit, {limit}.")
            rest = data[end:] + held
            if end:
                lines += data.count(b"\n")
                yield data[:end]
        if rest:
            self.ends_mid_line = not rest.endswith(b"\r")
            yield rest.removesuffix(b"\r") + b"\n"

    def _as_utf8(self, block: bytes) -> bytes:
        """Line by line: a detector names one encoding, and would garble half of a joined file."""
        if block.isascii():
            return block
        # Joined files leave byte-order marks in the middle too.
        if _is_utf8(block := block.replace(codecs.BOM_UTF8, b"")):
            return block
        lines = block.split(b"\n")
        foreign = [at for at, line in enumerate(lines) if not _is_utf8(line)]
        self._require_western(b"\n".join(lines[at] for at in foreign))
        self.encoding = LATIN
        for at in foreign:
            # Windows puts curly quotes and dashes where Latin-1 has control codes.
            lines[at] = lines[at].decode("cp1252", "ignore").encode()
        return b"\n".join(lines)

    def _require_western(self, data: bytes) -> None:
        """Western text has an accent here and there. Other scripts make whole words of them."""
        if b"\0" in data:
            raise InputError(f"{self.file} is a binary file of a kind that recbench cannot read.")
        runs = [len(run) for run in _HIGH_RUN.findall(data)]
        if sum(length for length in runs if length > 3) > sum(runs) / 2:
            raise InputError(
                f"{self.file} is neither UTF-8 nor Latin-1. Name its encoding, as in "
                "--set dataset.encoding=cp1251."
            )


def _with_json_whole(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A JSON document is often one line, of any length. That comes as a single chunk."""
    chunks = iter(chunks)
    start = [next(chunks, b"")]
    if _JSON_START.match(start[0]):
        while b"\n" not in start[-1] and (chunk := next(chunks, None)) is not None:
            start.append(chunk)
    return chain([b"".join(start)], chunks)


def lines_of(block: bytes) -> list[str]:
    return block.decode().split("\n")[:-1]


def read_lines(
    file: File, encoding: str | None, only: Container[int] | None = None
) -> tuple[dict[int, str], Account]:
    """The file's lines as they stand, by their numbers, which count from 1."""
    with closing(file.chunks()) as chunks:
        text = Text(file, chunks, encoding)
        numbered = enumerate(chain.from_iterable(map(lines_of, text)), 1)
        lines = {number: line for number, line in numbered if only is None or number in only}
    return lines, Account(str(file), f"lines, {text.encoding}", rows=len(lines))


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
