"""Bytes in any encoding and with any line end, as UTF-8 blocks of whole lines."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from recbench.core.errors import InputError
from recbench.readers.formats.files import MIB, File

MAX_LINE = 16 * MIB
LATIN = "Latin-1"

_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Windows puts curly quotes and dashes where Latin-1 has control codes.
_WINDOWS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


class Text:
    """Iterate once. Every block ends with a line feed, and `encoding` says what was met."""

    def __init__(self, file: File, chunks: Iterator[bytes], encoding: str | None) -> None:
        import chardet

        first = next(chunks)
        self.file, self._chunks = file, chain([first], chunks)
        is_marked = first.startswith(codecs.BOM_UTF8)
        # Only a file's start is judged, and in whole characters.
        start = first[: min(4096, len(first) // 4 * 4)]
        found = chardet.detect(
            start, include_encodings=_WIDE, no_match_encoding=None, empty_input_encoding=None
        )
        self._declared = (found["encoding"] or "").upper() or (None if is_marked else encoding)
        self.encoding = self._declared or "UTF-8"
        self.ends_mid_line = False

    def __iter__(self) -> Iterator[bytes]:
        for block in self._whole_lines(self._transcoded() if self._declared else self._chunks):
            if block.isascii():
                yield block
            else:
                # Joined files leave byte-order marks in the middle too.
                yield self._as_utf8(block.replace(codecs.BOM_UTF8, b""))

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
        for chunk in chunks:
            data = rest + chunk
            # The next chunk may begin with the second half of this line end.
            held = b"\r" if data.endswith(b"\r") else b""
            if b"\r" in data:
                data = data[: len(data) - len(held)].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            end = data.rfind(b"\n") + 1
            if (data.find(b"\n") if end else len(data)) > MAX_LINE:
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
        if _is_utf8(block):
            return block
        lines = block.split(b"\n")
        foreign = [at for at, line in enumerate(lines) if not _is_utf8(line)]
        self._require_western(b"\n".join(lines[at] for at in foreign))
        self.encoding = LATIN
        for at in foreign:
            lines[at] = lines[at].decode("latin-1").translate(_WINDOWS).encode()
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


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
