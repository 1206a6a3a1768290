"""Files in folders, zip archives and compressed streams, all read alike."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from recbench.core import progress
from recbench.core.errors import InputError

MIB = 2**20
CHUNK = 4 * MIB
MAX_UNPACKED = 64 * 1024 * MIB
# Ratings shrink about fivefold. Only a file built to fill memory grows a hundredfold.
MAX_RATIO, RATIO_FROM = 100, 32 * MIB
_BAR_FROM = 64 * MIB
_FOLDER_DEPTH = 3

ZIP_START, _OLD_WORKBOOK_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
WORKBOOK_STARTS = ZIP_START, _OLD_WORKBOOK_START

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_NOT_DATA = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`",
    rb"(?:\.\./)*\.git/annex/|/annex/objects/": "is a git-annex pointer. Run `git annex get`",
    rb"(?is)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|!--|html|head|body|\?xml)": (
        "is an HTML or XML page, not the data: probably a server's error page. Download it again"
    ),
    rb"(?s).{257}ustar": "is a tar archive. Unpack it first",
    ZIP_START: "is an archive inside an archive. Unpack it first",
    _OLD_WORKBOOK_START: "is an Excel workbook. Save it as CSV",
    rb"\x80[\x02-\x05]": "is a Python pickle, which is never loaded. Save it as CSV or Parquet",
}


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None
    """Its name inside the zip archive at `path`."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """In lower case, and without the ending that compression added."""
        return re.sub(r"\.(gz|bz2|xz)$", "", PurePosixPath(str(self)).name.lower())

    @property
    def folder(self) -> str:
        return str(PurePosixPath(str(self)).parent)

    def stored_start(self) -> bytes:
        """The first bytes at `path`, with nothing unpacked."""
        with self.path.open("rb") as stored:
            return stored.read(4096)

    def chunks(self, also: tuple[bytes, ...] = ()) -> Generator[bytes, None, None]:
        """The unpacked bytes. What is no data is refused, unless it starts with one of `also`."""
        try:
            yield from self._chunks(also)
        except EOFError:
            raise InputError(f"{self} is a cut-off archive. Download it again.") from None
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise InputError(f"{self} is a damaged archive ({error}). Download it again.") from None
        except OSError as error:
            raise InputError(f"Cannot read {self}: {error.strerror or error}.") from None

    def _chunks(self, also: tuple[bytes, ...]) -> Iterator[bytes]:
        with ExitStack() as stack:
            raw = stack.enter_context(self.path.open("rb"))
            stream: Any = raw
            size = self.path.stat().st_size
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(raw))
                entry = archive.getinfo(self.member)
                self.check_unpacked(entry.file_size, size := entry.compress_size)
                try:
                    stream = stack.enter_context(archive.open(entry))
                except RuntimeError as error:
                    raise InputError(f"Cannot open {self} ({error}). Unpack it first.") from None
            start = position = raw.tell()
            for magic, unpack in _UNPACKERS.items():
                if re.match(magic, stream.peek(8)):
                    stream = stack.enter_context(unpack(stream))
            advance = None
            if size >= _BAR_FROM:
                advance = stack.enter_context(progress.bar(f"reading {self.name}", size))
            unpacked = 0
            while chunk := stream.read(CHUNK):
                if not unpacked and not chunk.startswith(also):
                    _refuse_what_is_no_data(self, chunk)
                unpacked += len(chunk)
                if stream is not raw:
                    self.check_unpacked(unpacked, raw.tell() - start)
                if advance:
                    advance(raw.tell() - position)
                    position = raw.tell()
                yield chunk
            if not unpacked:
                raise InputError(f"{self} is empty.")

    def check_unpacked(self, unpacked: int, packed: int) -> None:
        if unpacked > MAX_UNPACKED or unpacked > max(RATIO_FROM, MAX_RATIO * packed):
            raise InputError(
                f"{self} unpacks to more than {MAX_RATIO} times its size, or to more than "
                f"{MAX_UNPACKED // 2**30} GiB. If that is as it should be, unpack it yourself."
            )


def _refuse_what_is_no_data(name: object, start: bytes) -> None:
    for magic, what in _NOT_DATA.items():
        if re.match(magic, start[:4096]):
            raise InputError(f"{name} {what}.")


def files_at(path: str | Path) -> list[File]:
    """The files that a path holds: itself, or those of a folder or zip archive."""
    path = Path(path).expanduser()
    try:
        if path.is_dir():
            return list(_in_folder(path, _FOLDER_DEPTH))
        if not path.is_file():
            fault = "is not a regular file or a folder" if path.exists() else "does not exist"
            raise InputError(f"{path} {fault}.")
        is_zip = File(path).stored_start().startswith((ZIP_START, b"PK\x05\x06"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return _in_zip(path) if is_zip else [File(path)]


def find(files: Iterable[File], names: Iterable[str]) -> File | None:
    """The file that has the first of `names` that any has. Of several, the least deep."""
    files = sorted(files, key=_distance)
    for name in names:
        if found := [file for file in files if file.name == name.lower()]:
            if len(found) > 1 and _distance(found[0]) == _distance(found[1]):
                raise InputError(f"Both {found[0]} and {found[1]} would do. Name the one to read.")
            return found[0]
    return None


def _distance(file: File) -> tuple[bool, int, bool, bool]:
    """An unpacked copy comes before its archive, and MIND's training folder before the others."""
    is_minds_other = file.name == "behaviors.tsv" and "train" not in file.folder
    is_packed = not str(file).lower().endswith(file.name)
    return file.member is not None, str(file).count("/"), is_packed, is_minds_other


def _in_folder(folder: Path, depth: int) -> Iterator[File]:
    for path in sorted(folder.iterdir()):
        if _is_hidden(path.name):
            continue
        if path.is_dir():
            yield from _in_folder(path, depth - 1) if depth > 1 else ()
        elif path.is_file():
            yield from _in_zip(path) if path.suffix.lower() == ".zip" else [File(path)]


def _in_zip(path: Path) -> list[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        start = File(path).stored_start()
        if start and not start.startswith(b"PK"):
            _refuse_what_is_no_data(path, start)
        fault = "is a cut-off or damaged zip archive" if start else "is empty"
        raise InputError(f"{path} {fault}. Download it again.") from None
    if is_workbook(names):
        return [File(path)]
    return [File(path, name) for name in names if not any(map(_is_hidden, name.split("/")))]


def is_workbook(members: list[str]) -> bool:
    return "[Content_Types].xml" in members or "content.xml" in members


def _is_hidden(name: str) -> bool:
    return (name.startswith((".", "~$")) and name != ".") or name in ("__MACOSX", "__pycache__")
