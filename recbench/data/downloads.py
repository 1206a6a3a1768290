"""Fetching a publisher's files into the user's cache."""

import hashlib
import logging
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from recbench.core import progress
from recbench.core.errors import InputError
from recbench.readers.formats.files import MIB, File, files_at

RETRIES = 2
_TIMEOUT_SECONDS = 30
_STARTS = {".gz": b"\x1f\x8b", ".zip": b"PK"}
# Servers answer these when they are busy. Any other refusal would only be repeated.
_WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Download:
    """One of a publisher's files, with its address and any published checksum."""

    name: str
    """The file's name in the cache."""
    url: str
    md5: str | None = None
    by_hand: bool = False
    """The address is a page on which a person must accept a licence or sign in."""


def cache_folder() -> Path:
    return Path(os.environ.get("RECBENCH_DATA") or user_cache_path("recbench")).expanduser()


def check(downloads: Sequence[Download], folder: Path) -> None:
    """Files may have been put there by hand."""
    for download in downloads:
        if download.md5 and (target := folder / download.name).is_file():
            with target.open("rb") as file:
                if hashlib.file_digest(file, "md5").hexdigest() != download.md5:
                    raise InputError(f"{target} fails its checksum. Delete it, and get it again.")


def fetch(downloads: Sequence[Download], folder: Path) -> None:
    """Only a whole and checked file ever gets its final name."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            for download in downloads:
                _fetch(download, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder in RECBENCH_DATA."
        ) from None


def _fetch(download: Download, folder: Path) -> None:
    import pooch
    import requests

    target, mirror = folder / download.name, os.environ.get("RECBENCH_MIRROR")
    advice = f"Get {download.name} from {download.url}, or a copy of it, and put it in {folder}."
    if target.exists():
        return
    if download.by_hand and not mirror:
        raise InputError(f"{download.name} is given out only after a licence is accepted. {advice}")
    url = f"{mirror.rstrip('/')}/{download.name}" if mirror else download.url
    checksums = {download.name: f"md5:{download.md5}" if download.md5 else None}
    store = pooch.Pooch(folder, "", checksums, {download.name: url}, retry_if_failed=RETRIES)
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        store.fetch(download.name, downloader=_download)
    except (InputError, requests.HTTPError) as error:
        raise InputError(f"Cannot fetch {url}: {error}. {advice}") from None
    except requests.RequestException as error:
        cause = f"the connection fails ({type(error).__name__})"
        raise InputError(f"Cannot fetch {url}: {cause}. {advice}") from None
    except ValueError:
        raise InputError(f"Cannot fetch {url}: the file fails its checksum. {advice}") from None
    if not download.md5:
        digest = pooch.file_hash(target)
        progress.say(f"{download.name} has no published checksum; its SHA-256 is {digest}")


def _download(url: str, path: str, _: object, check_only: bool = False) -> None:
    import requests

    headers = {"Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        answer = f"the server answers {response.status_code}"
        if response.status_code in _WORTH_A_RETRY:
            raise requests.HTTPError(f"{answer}, also after {RETRIES} retries")
        if not response.ok:
            raise InputError(f"{answer} {response.reason}")
        if url.endswith(".gz"):
            # Some servers call such a file gzip-encoded, and it would be unpacked on the way.
            response.raw.headers.discard("content-encoding")
        size = int(response.headers.get("content-length", 0))
        label = f"fetching {url.rpartition('/')[2]}"
        with Path(path).open("wb") as file, progress.bar(label, size or None) as advance:
            for chunk in response.iter_content(MIB):
                advance(file.write(chunk))
    _require_whole(File(Path(path)), Path(url).suffix)


def _require_whole(file: File, suffix: str) -> None:
    """Not every file has a checksum, and a bad one that got its final name would stay for good."""
    try:
        # Listing a zip reads its very end. A gzip has to be read through.
        if files_at(file.path) == [file]:
            deque(file.chunks(), maxlen=0)
    except InputError as error:
        raise InputError(str(error).replace(str(file), "the answer").rstrip(".")) from None
    if not file.stored_start().startswith(_STARTS.get(suffix, b"")):
        raise InputError(f"the answer is no {suffix} file")
